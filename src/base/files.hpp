#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "base/result.hpp"

namespace ratewell {

/// The start of a file, up to `most` bytes.
Result<std::string> read_file(const std::filesystem::path& file, std::size_t most);

/// As far as it goes. Returns the new limit.
std::size_t raise_limit_on_open_files();

/// Says why the last system call could not read the file.
Failed cannot_read(const std::filesystem::path& file);

}  // namespace ratewell
