#include "support/redis_server.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "base/environment.hpp"

namespace ratewell::test {
namespace {

sockaddr_in loopback(int port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

int free_port() {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof(address);
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  const bool bound = bind(probe, reinterpret_cast<sockaddr*>(&address), size) == 0 &&
                     getsockname(probe, reinterpret_cast<sockaddr*>(&address), &size) == 0;
  close(probe);
  if (!bound) throw std::runtime_error("no free port");
  return ntohs(address.sin_port);
}

}  // namespace

RedisClient::RedisClient(int port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const sockaddr_in address = loopback(port);
  const int on = 1;
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  connected_ = connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
}

RedisClient::~RedisClient() { close(socket_); }

void RedisClient::send(std::string_view bytes) const {
  if (::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) {
    throw std::runtime_error("cannot write to Redis");
  }
}

redis::Reply RedisClient::receive() {
  for (;;) {
    if (auto reply = reader_.next()) return std::move(*reply);
    std::array<char, 16384> buffer;
    const ssize_t size = recv(socket_, buffer.data(), buffer.size(), 0);
    if (size <= 0) throw std::runtime_error("Redis hung up");
    reader_.feed({buffer.data(), static_cast<std::size_t>(size)});
  }
}

redis::Reply RedisClient::call(std::initializer_list<std::string_view> arguments) {
  send(redis::command(arguments));
  return receive();
}

void RedisClient::hang_up() const {
  shutdown(socket_, SHUT_WR);
  std::array<char, 4096> ignored{};
  while (recv(socket_, ignored.data(), ignored.size(), 0) > 0) {
  }
}

RedisServer::RedisServer() {
  // Another process may take the port between our choosing it and Redis binding it.
  for (int attempt = 0; attempt < 5; ++attempt) {
    if (start()) return;
  }
  throw std::runtime_error("cannot start redis-server");
}

bool RedisServer::start() {
  port_ = free_port();
  const std::string port = std::to_string(port_);
  std::string program = environment_variable("REDIS_SERVER");
  if (program.empty()) program = "redis-server";
  process_ = fork();
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execlp(program.c_str(), program.c_str(), "--port", port.c_str(), "--bind", "127.0.0.1",
           "--save", "", "--logfile", "/dev/null", "--dbfilename", "absent.rdb", nullptr);
    _exit(1);
  }
  while (waitpid(process_, nullptr, WNOHANG) == 0) {
    client_ = std::make_unique<RedisClient>(port_);
    if (client_->connected()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

RedisServer::~RedisServer() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

redis::Reply RedisServer::call(std::initializer_list<std::string_view> arguments) {
  return client_->call(arguments);
}

redis::Reply RedisServer::call(const std::vector<std::string>& arguments) {
  std::string command;
  redis::append_array_header(command, arguments.size());
  for (const std::string& argument : arguments) redis::append_argument(command, argument);
  client_->send(command);
  return client_->receive();
}

std::vector<std::string> RedisServer::keys() {
  std::vector<std::string> keys;
  for (const redis::Reply& key : call({"KEYS", "*"}).items) keys.push_back(key.text);
  return keys;
}

long RedisServer::calls_of(const std::string& command) {
  const std::string stats = call({"INFO", "commandstats"}).text;
  const std::string label = "cmdstat_" + command + ":calls=";
  const std::size_t at = stats.find(label);
  return at == std::string::npos ? 0 : std::stol(stats.substr(at + label.size()));
}

}  // namespace ratewell::test
