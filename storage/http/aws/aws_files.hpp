#pragma once

#include <map>
#include <optional>
#include <string>

namespace gridstream::http {

/// The settings of one section, by their names in lower case. One that is indented under "s3 =" is "s3.NAME".
using AwsSection = std::map<std::string, std::string>;

/// From ~/.aws/config or ~/.aws/credentials. `name` is such as "profile lab". Empty if there is no such file or
/// section.
std::optional<AwsSection> read_aws_section(const std::string& path, const std::string& name);

}  // namespace gridstream::http
