#include "storage/http/aws/credentials.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <iomanip>
#include <map>
#include <set>
#include <sstream>

#include "core/fail.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "core/threads/launch.hpp"
#include "core/threads/mutex.hpp"
#include "core/threads/reporter.hpp"
#include "core/values/dates.hpp"
#include "core/values/url_parts.hpp"
#include "storage/background.hpp"
#include "storage/http/aws/aws_files.hpp"
#include "storage/http/url.hpp"

namespace gridstream::http {
namespace {

using Profile = AwsSection;

/// Files may be rewritten with new keys, and tokens expire without saying when.
constexpr Time kFileLifetime = kMinute;
constexpr Time kTokenLifetime = 2 * kMinute;
constexpr Time kExpiryMargin = 5 * kMinute;

Time present_time() {
  using std::chrono::microseconds;
  return std::chrono::duration_cast<microseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class Value>
struct Expiring {
  Value value;
  Time until = 0;
};

/// Values that are slow to get. Thread-safe.
template <class Value>
class ExpiringValues {
 public:
  Value get(const std::string& key, FunctionRef<Expiring<Value>()> make) {
    const MutexLock lock{mutex_};
    Expiring<Value>& known = by_key_[key];
    if (known.until <= present_time()) known = make();
    return known.value;
  }

 private:
  /// Held while a value is made, so that threads which need it at once make it once.
  Mutex mutex_;
  std::map<std::string, Expiring<Value>> by_key_ GUARDED_BY(mutex_);
};

/// A shell command, whose output comes through a pipe. Unlike popen(), it can be interrupted.
class Command {
 public:
  explicit Command(std::string text) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
    output_ = ends[0];
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    std::string shell = "/bin/sh", flag = "-c";
    const std::array<char*, 4> words{shell.data(), flag.data(), text.data(), nullptr};
    if (::posix_spawn(&child_, shell.c_str(), &actions, nullptr, words.data(), environ) != 0) child_ = 0;
    ::posix_spawn_file_actions_destroy(&actions);
    ::close(ends[1]);
  }
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  ~Command() {
    if (output_ >= 0) ::close(output_);
    if (child_ == 0) return;
    ::kill(child_, SIGKILL);
    ::waitpid(child_, nullptr, 0);
  }

  /// Empty if it failed.
  std::string output() {
    if (child_ == 0) return {};
    std::string text;
    std::array<char, 4 * kKiB> piece{};
    while (std::ssize(text) < kMiB) {
      Interruptible::poll();
      pollfd readable{.fd = output_, .events = POLLIN};
      if (::poll(&readable, 1, static_cast<int>(kPollInterval.count())) <= 0) continue;
      const ssize_t count = ::read(output_, piece.data(), piece.size());
      if (count < 0) continue;
      text.append(piece.data(), count);
      if (count > 0) continue;
      int status = 0;
      ::waitpid(std::exchange(child_, 0), &status, 0);
      return status == 0 ? std::string{trim(text)} : "";
    }
    return {};
  }

 private:
  int output_ = -1;
  pid_t child_ = 0;
};

std::string first_set(std::initializer_list<const char*> variables, const std::string& otherwise = {}) {
  for (const char* variable : variables) {
    if (std::string value = environment(variable); !value.empty()) return value;
  }
  return otherwise;
}

/// Adds the keys of one section of an AWS file. False if it has no such section.
bool add_section(const std::string& path, const std::string& name, Profile& profile) {
  const std::optional<AwsSection> section = read_aws_section(path, name);
  for (const auto& [key, value] : section.value_or(AwsSection{})) profile[key] = value;
  return section.has_value();
}

Profile read_profile() {
  const std::string name = first_set({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}, "default");
  const std::string config = expand_home(first_set({"AWS_CONFIG_FILE"}, "~/.aws/config"));
  const std::string secrets = expand_home(first_set({"AWS_SHARED_CREDENTIALS_FILE"}, "~/.aws/credentials"));
  return of_this_process<ExpiringValues<Profile>>().get(fmt::format("{}\n{}\n{}", name, config, secrets), [&] {
    Profile profile;
    if (name == "default") add_section(config, name, profile);
    const bool in_config = add_section(config, "profile " + name, profile);
    const bool in_secrets = add_section(secrets, name, profile);
    if (!in_config && !in_secrets && name != "default") {
      fail(ErrorCode::invalid_job, "AWS_PROFILE: there is no profile '{}' in {} or {}; name another, or unset it", name,
           config, secrets);
    }
    if (const std::string services = profile["services"];
        !services.empty() && !add_section(config, "services " + services, profile)) {
      fail(ErrorCode::invalid_job, "{}: has no section [services {}], which the profile '{}' names; add it", config,
           services, name);
    }
    return Expiring<Profile>{std::move(profile), present_time() + kFileLifetime};
  });
}

Expiring<AwsKeys> run_credential_process(const std::string& command) {
  const Json answer = Json::parse(Command{command}.output(), nullptr, false);
  const auto text = [&](const char* key) {
    return answer.contains(key) && answer[key].is_string() ? answer[key].get<std::string>() : "";
  };
  Expiring<AwsKeys> keys{{text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken")}, kHuge};
  if (keys.value.id.empty() || keys.value.secret.empty()) {
    fail(ErrorCode::io, "the AWS profile's credential_process failed, or gave no keys; run it by hand, and sign in");
  }
  if (const std::optional<Date> date = parse_date(text("Expiration"))) {
    const Time left = to_time(*date, Calendar::standard).value_or(0) - present_time();
    keys.until = present_time() + std::max({left - kExpiryMargin, left / 2, kSecond});
  }
  return keys;
}

AwsKeys find_keys(Profile& profile) {
  if (is_one_of(lower(environment("AWS_NO_SIGN_REQUEST")), {"yes", "true", "1"})) return {};
  AwsKeys keys{environment("AWS_ACCESS_KEY_ID"), environment("AWS_SECRET_ACCESS_KEY"),
               environment("AWS_SESSION_TOKEN")};
  if (keys.id.empty()) {
    keys = {profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]};
  }
  if (const std::string& command = profile["credential_process"]; keys.id.empty() && !command.empty()) {
    return of_this_process<ExpiringValues<AwsKeys>>().get(command, [&] { return run_credential_process(command); });
  }
  if (!keys.id.empty() && keys.secret.empty()) {
    fail(ErrorCode::invalid_job, "an AWS access key is given without its secret; set AWS_SECRET_ACCESS_KEY too");
  }
  return keys;
}

/// In AWS's order: the environment before the profile, and in each, S3's own endpoint before that of all services.
std::string find_endpoint(Profile& profile) {
  if (lower(first_set({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"}, profile["ignore_configured_endpoint_urls"])) == "true")
    return {};
  std::string endpoint = first_set({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  // The first two may also stand in the profile itself, for the plugin that came before `services`.
  for (const char* key : {"s3.endpoint_url", "s3api.endpoint_url", "endpoint_url"}) {
    if (endpoint.empty()) endpoint = profile[key];
  }
  return endpoint;
}

/// In lower case. A file that cannot be read has none.
std::set<std::string> machines_in_netrc(const std::string& path) {
  std::stringstream words;
  std::ifstream file{path};
  for (std::string line; std::getline(file, line);) {
    if (!trim(line).starts_with('#')) words << line << '\n';
  }
  std::set<std::string> machines;
  for (std::string key, value; words >> key && key != "default";) {
    if (is_one_of(key, {"machine", "login", "password", "account"})) words >> std::quoted(value);
    if (key == "machine") machines.insert(lower(value));
  }
  return machines;
}

}  // namespace

AwsSettings aws_settings() {
  Profile profile = read_profile();
  AwsSettings settings{.keys = find_keys(profile),
                       .region = first_set({"AWS_REGION", "AWS_DEFAULT_REGION"}, profile["region"]),
                       .endpoint = find_endpoint(profile)};
  if (settings.region.empty()) settings.region = "us-east-1";
  return settings;
}

bool is_host_of_http_token(const std::string& url) {
  const std::string host{trim(environment("GRIDSTREAM_HTTP_TOKEN_HOST"))};
  if (host.empty()) return false;
  const std::string origin = origin_of(is_url(host) ? host : fmt::format("{}://{}", split_url(url).scheme, host));
  if (origin.empty() || host.find_first_of(",*") != std::string::npos)
    fail(ErrorCode::invalid_job, "GRIDSTREAM_HTTP_TOKEN_HOST: does not name one host; write it like data.example.org");
  return origin == origin_of(url);
}

std::string bearer_token(const std::string& variable) {
  if (const std::string token = environment(variable.c_str()); !token.empty()) return std::string{trim(token)};
  const std::string command = environment((variable + "_COMMAND").c_str());
  if (command.empty()) return {};
  return of_this_process<ExpiringValues<std::string>>().get(command, [&] {
    std::string token = Command{command}.output();
    if (token.empty()) fail(ErrorCode::io, "{}_COMMAND: failed, or printed no token; run it by hand", variable);
    return Expiring<std::string>{std::move(token), present_time() + kTokenLifetime};
  });
}

std::string netrc_that_names(const std::string& host) {
  using Machines = std::set<std::string>;
  const std::string path = expand_home(first_set({"NETRC"}, "~/.netrc"));
  const Machines machines = of_this_process<ExpiringValues<Machines>>().get(path, [&] {
    return Expiring<Machines>{machines_in_netrc(path), present_time() + kFileLifetime};
  });
  return machines.contains(lower(host)) ? path : "";
}

bool pays_for(const std::string& bucket) {
  bool is_listed = false;
  for (std::string& listed : split(environment("GRIDSTREAM_PAY_FOR"), ", ")) {
    if (listed.ends_with('/')) listed.pop_back();
    const UrlParts url = split_url(listed);
    if (!is_one_of(url.scheme, {"s3", "gs"}) || url.root != listed)
      fail(ErrorCode::invalid_job, "GRIDSTREAM_PAY_FOR: '{}' is not a bucket; list them as s3://A,gs://B", listed);
    is_listed = is_listed || listed == bucket;
  }
  return is_listed;
}

std::string paying_project() {
  std::string project{trim(environment("GRIDSTREAM_GS_PROJECT"))};
  if (project.empty())
    fail(ErrorCode::invalid_job,
         "GRIDSTREAM_PAY_FOR: lists a bucket of gs://; set GRIDSTREAM_GS_PROJECT to the project to bill");
  return project;
}

}  // namespace gridstream::http
