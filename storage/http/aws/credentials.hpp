#pragma once

#include <string>

#include "storage/http/request.hpp"

// Credentials come from the environment, from files, and from commands that those name. Never from the network.

namespace gridstream::http {

struct AwsSettings {
  AwsKeys keys;
  std::string region;
  std::string endpoint;  ///< Empty for AWS itself.
};

/// As the AWS tools take them. Cheap: files and commands are consulted again only now and then.
AwsSettings aws_settings();

/// Whether $GRIDSTREAM_HTTP_TOKEN_HOST names the host and the port of `url`.
bool is_host_of_http_token(const std::string& url);

/// The value of `variable`, or else what the command in `variable`_COMMAND prints. Empty if neither is set.
std::string bearer_token(const std::string& variable);

/// The path of $NETRC, or else of ~/.netrc, if that file names `host` as a machine; else empty. So its `default` entry,
/// which libcurl would send to any host, is never used.
std::string netrc_that_names(const std::string& host);

/// Whether $GRIDSTREAM_PAY_FOR lists a bucket, such as "s3://b".
bool pays_for(const std::string& bucket);

/// $GRIDSTREAM_GS_PROJECT. Throws if it is not set.
std::string paying_project();

}  // namespace gridstream::http
