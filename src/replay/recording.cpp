#include "replay/recording.hpp"

#include <algorithm>
#include <fstream>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace ratewell::replay {
namespace {

constexpr std::size_t longest_line = std::size_t{1} << 20U;

void read_records(const std::string& file, std::vector<PlacedRecord>& records) {
  std::ifstream stream(file == "-" ? "/dev/stdin" : file, std::ios::binary);
  std::string buffer(longest_line + 1, '\0');
  std::size_t number = 1;
  for (; stream.getline(buffer.data(), longest_line + 1); ++number) {
    std::string_view line(buffer.data(), stream.gcount() - (stream.eof() ? 0 : 1));
    if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    if (trim(line).empty()) continue;
    auto record = parse_json_record(line);
    if (!record)
      throw ConfigError(fmt::format("{}:{}: {}", file, number, record.failure().message));
    records.push_back({std::move(*record), &file, number});
  }
  if (!stream.is_open() || stream.bad()) throw ConfigError(cannot_read(file).message);
  if (!stream.eof()) throw ConfigError(fmt::format("{}:{}: the line is above 1 MiB", file, number));
}

}  // namespace

std::vector<PlacedRecord> read_recording(const std::vector<std::string>& files) {
  std::vector<PlacedRecord> records;
  for (const std::string& file : files) read_records(file, records);
  std::ranges::stable_sort(records, {}, [](const PlacedRecord& each) { return each.record.time; });
  return records;
}

}  // namespace ratewell::replay
