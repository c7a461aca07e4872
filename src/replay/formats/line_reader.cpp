#include "replay/formats/line_reader.hpp"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/files.hpp"

namespace ratewell::replay {

LineReader::LineReader(std::string file)
    : file_(std::move(file)),
      stream_(file_ == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(file_.c_str(), "rb"),
              gzclose) {
  if (!stream_) throw ConfigError(cannot_read(file_).message);
}

std::optional<std::string_view> LineReader::next() {
  std::size_t end = buffer_.find('\n', start_);
  while (end == std::string::npos) {
    buffer_.erase(0, std::exchange(start_, 0));
    const std::size_t searched = std::min(buffer_.size(), longest_line + 1);
    buffer_.resize(searched);
    if (read_more()) {
      end = buffer_.find('\n', searched);
    } else {
      // Half a line could have half an address.
      if (is_cut_short_) buffer_.clear();
      end = buffer_.size();
    }
  }
  if (buffer_.empty()) return std::nullopt;
  const std::string_view line = std::string_view(buffer_).substr(start_, end - start_);
  start_ = std::min(end + 1, buffer_.size());
  ++number_;
  return line;
}

bool LineReader::read_more() {
  constexpr unsigned chunk = 64 * 1024;
  const std::size_t held = buffer_.size();
  buffer_.resize(held + chunk);
  const int size = gzread(stream_.get(), &buffer_[held], chunk);
  int error = Z_OK;
  gzerror(stream_.get(), &error);
  if (error == Z_ERRNO) throw ConfigError(cannot_read(file_).message);
  is_cut_short_ = is_cut_short_ || error == Z_BUF_ERROR;
  if (size < 0) throw ConfigError(fmt::format("{}: the gzip data is damaged", file_));
  buffer_.resize(held + static_cast<std::size_t>(size));
  return size > 0;
}

}  // namespace ratewell::replay
