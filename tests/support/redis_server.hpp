#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "store/redis/connection/resp.hpp"

namespace ratewell::test {

/// A blocking connection to a loopback port.
class RedisClient {
 public:
  explicit RedisClient(int port);
  ~RedisClient();
  RedisClient(const RedisClient&) = delete;
  RedisClient& operator=(const RedisClient&) = delete;

  [[nodiscard]] bool connected() const { return connected_; }
  void send(std::string_view bytes) const;
  redis::Reply receive();
  redis::Reply call(std::initializer_list<std::string_view> arguments);
  /// Sends no more, and waits until Redis has dealt with what it was sent.
  void hang_up() const;

 private:
  int socket_;
  bool connected_;
  redis::ReplyReader reader_;
};

/// A real server on a free loopback port, for as long as this object lives.
/// REDIS_SERVER in the environment names another program than redis-server.
class RedisServer {
 public:
  RedisServer();
  ~RedisServer();
  RedisServer(const RedisServer&) = delete;
  RedisServer& operator=(const RedisServer&) = delete;

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::string url() const { return "redis://127.0.0.1:" + std::to_string(port_); }
  redis::Reply call(std::initializer_list<std::string_view> arguments);
  redis::Reply call(const std::vector<std::string>& arguments);
  std::vector<std::string> keys();
  /// How often a command has run.
  long calls_of(const std::string& command);

 private:
  bool start();

  int port_ = 0;
  pid_t process_ = 0;
  std::unique_ptr<RedisClient> client_;
};

}  // namespace ratewell::test
