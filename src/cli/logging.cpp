#include "cli/logging.hpp"

#include <memory>
#include <mutex>
#include <utility>

#include <fmt/format.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "algorithms/bucket.hpp"
#include "base/text.hpp"
#include "wire/decision_json.hpp"

namespace ratewell::cli {
namespace {

class ThrottledLog {
 public:
  explicit ThrottledLog(LogFormat format) : format_(format) {
    logger_.set_pattern(format == LogFormat::json
                            ? R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","level":"%l","message":%v})"
                            : "%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
  }

  void write(LogLevel level, std::string_view line) {
    const std::scoped_lock lock(mutex_);
    const Time now = clock_.now();
    if (written_.used(quota_, now) >= quota_.capacity) {
      ++dropped_;
      return;
    }
    written_.take(1, quota_, now);
    if (dropped_ > 0) {
      emit(LogLevel::warning, fmt::format("{} log lines were dropped", std::exchange(dropped_, 0)));
    }
    emit(level, line);
  }
  void write_always(std::string_view line) {
    const std::scoped_lock lock(mutex_);
    emit(LogLevel::info, line);
  }

 private:
  void emit(LogLevel level, std::string_view line) {
    constexpr std::size_t longest_line = 2000;
    const std::string text = printable(line.substr(0, longest_line));
    logger_.log(level == LogLevel::info ? spdlog::level::info : spdlog::level::warn, "{}",
                format_ == LogFormat::json ? json_string(text) : text);
  }

  LogFormat format_;
  spdlog::logger logger_{"ratewell", std::make_shared<spdlog::sinks::stderr_sink_st>()};
  std::mutex mutex_;
  SteadyClock clock_;
  Quota quota_{.count = 12, .period = std::chrono::minutes(1), .capacity = 200};
  Bucket written_;
  std::size_t dropped_ = 0;
};

}  // namespace

Log make_log(LogFormat format) {
  return [log = std::make_shared<ThrottledLog>(format)](LogLevel level, std::string_view line) {
    log->write(level, line);
  };
}

Audit make_audit(LogFormat format) {
  return [log = std::make_shared<ThrottledLog>(format)](std::string_view line) {
    log->write_always(line);
  };
}

}  // namespace ratewell::cli
