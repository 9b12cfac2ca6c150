#pragma once

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "core/numbers.hpp"

namespace gridstream::test {

struct SeenRequest {
  Index number = 0;
  std::string path;  ///< Decoded, without its first slash.
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.

  [[nodiscard]] std::string header(const std::string& name) const;
};

/// How an answer differs from the right one.
struct Twist {
  enum class Fault { none, hang_up, hang, cut_body, short_range, shifted_range, ignore_range };

  Fault fault = Fault::none;
  std::chrono::milliseconds delay{};
  int status = 0;       ///< With `body`, in place of the object.
  std::string headers;  ///< More of them, each ending in "\r\n".
  std::string body;
};

/// Fails one request in `period`, by turns in each way that a client must ride out at once.
Twist fail_now_and_then(const SeenRequest& request, Index period);

/// Serves a folder on loopback, as a web server and as S3 with a bucket for each folder in it. It checks no signature.
class ObjectServer {
 public:
  using Script = std::function<Twist(const SeenRequest&)>;

  struct Counts {
    Index requests = 0;
    Index sent_bytes = 0;  ///< Of objects.
    Index connections = 0;
    Index most_at_once = 0;
  };

  explicit ObjectServer(const std::filesystem::path& folder);
  ObjectServer(const ObjectServer&) = delete;
  ObjectServer& operator=(const ObjectServer&) = delete;
  ~ObjectServer();

  /// "http://127.0.0.1:PORT"
  [[nodiscard]] std::string url() const;

  /// The script is called for one request at a time. Counting starts again.
  void follow(Script script);

  [[nodiscard]] Counts counts() const;

 private:
  void accept_connections();
  void serve(int connection);
  /// False if the connection must close.
  bool answer(int connection, SeenRequest request);
  bool send_object(int connection, const SeenRequest& request, const Twist& twist);
  [[nodiscard]] std::string listing(const SeenRequest& request) const;

  std::filesystem::path folder_;
  int listener_;
  int port_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable closing_;
  bool is_closing_ = false;
  Script script_;
  Counts counts_;
  Index at_once_ = 0;
  std::set<int> connections_;
  std::vector<std::thread> threads_;
  std::thread acceptor_;
};

}  // namespace gridstream::test
