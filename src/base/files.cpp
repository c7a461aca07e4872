#include "base/files.hpp"

#include <sys/resource.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell {

Result<std::string> read_file(const std::filesystem::path& file, std::size_t most) {
  std::string text(most, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!stream.is_open() || stream.bad()) return cannot_read(file);
  text.resize(static_cast<std::size_t>(stream.gcount()));
  return text;
}

std::size_t raise_limit_on_open_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_max;
}

Failed cannot_read(const std::filesystem::path& file) {
  const std::string why = std::generic_category().message(errno);
  return bad_request(fmt::format("cannot read {}: {}", without_credentials(file.string()), why));
}

}  // namespace ratewell
