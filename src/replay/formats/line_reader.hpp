#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct gzFile_s;

namespace ratewell::replay {

inline constexpr std::size_t longest_line = std::size_t{1} << 20U;

/// The lines of a plain or gzip file. Throws `ConfigError` if it is damaged or unreadable.
class LineReader {
 public:
  /// "-" is standard input.
  explicit LineReader(std::string file);

  /// Valid until the next call. A line above `longest_line` may be cut short, but stays above it.
  std::optional<std::string_view> next();

  [[nodiscard]] const std::string& file() const { return file_; }
  /// Of the last line, from 1.
  [[nodiscard]] std::size_t number() const { return number_; }
  /// Whether the gzip data ended too soon, as it does while it is being written.
  [[nodiscard]] bool is_cut_short() const { return is_cut_short_; }

 private:
  bool read_more();

  std::string file_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t number_ = 0;
  bool is_cut_short_ = false;
};

}  // namespace ratewell::replay
