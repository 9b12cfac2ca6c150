# A script: writes to OUTPUT the definition of kRulesDigest, a digest of FILES.
set(all "")
foreach(file IN LISTS FILES)
  file(MD5 ${file} one)
  string(MD5 all "${all}${one}")
endforeach()
file(WRITE ${OUTPUT} "#include \"readers/catalogue/index/rules_digest.hpp\"\n"
                     "const std::string_view gridstream::kRulesDigest = \"${all}\";\n")
