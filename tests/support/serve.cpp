// gridstream_serve FOLDER: an ObjectServer for Python tests and benchmarks. It prints its URL. For each line of input,
// "DELAY_MS FAIL_PERIOD", it prints the requests and bytes since the last line, and goes on with those settings. A
// period of 0 fails no request, and one of 1 fails all.

#include <iostream>

#include "tests/support/object_server.hpp"

int main(int argc, char** argv) {
  using namespace gridstream;
  using namespace gridstream::test;
  if (argc != 2) return 2;
  try {
    ObjectServer server{argv[1]};
    std::cout << server.url() << std::endl;
    for (Index delay_ms = 0, period = 0; std::cin >> delay_ms >> period;) {
      const ObjectServer::Counts counts = server.counts();
      server.follow([=](const SeenRequest& request) {
        Twist twist = period > 1 ? fail_now_and_then(request, period) : Twist{.status = period == 1 ? 503 : 0};
        twist.delay = std::chrono::milliseconds{delay_ms};
        return twist;
      });
      std::cout << counts.requests << ' ' << counts.sent_bytes << std::endl;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
