#include "store/memory/disk/state_file.hpp"

#include <fcntl.h>
#include <sodium/crypto_shorthash_siphash24.h>
#include <sqlite3.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <system_error>

#include <fmt/format.h>

#include "base/packing.hpp"
#include "ratewell/error.hpp"

namespace ratewell::memory {
namespace {

std::int64_t checksum_of(std::uint32_t shard, std::string_view bytes) {
  const auto key =
      std::bit_cast<std::array<unsigned char, 16>>(std::array<std::uint32_t, 4>{shard});
  std::array<unsigned char, sizeof(std::int64_t)> sum{};
  crypto_shorthash_siphash24(sum.data(), reinterpret_cast<const unsigned char*>(bytes.data()),
                             bytes.size(), key.data());
  return std::bit_cast<std::int64_t>(sum);
}

void check(sqlite3* database, int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  // The statements are ours and fixed, so a plain error means that the tables are not.
  const bool is_damage = status == SQLITE_CORRUPT || status == SQLITE_NOTADB ||
                         status == SQLITE_ERROR || status == SQLITE_TOOBIG ||
                         status == SQLITE_CONSTRAINT;
  const int cause =
      status == SQLITE_CANTOPEN || status == SQLITE_IOERR ? sqlite3_system_errno(database) : 0;
  if (status == SQLITE_ERROR) throw DiskError(sqlite3_errmsg(database), is_damage);
  throw DiskError(cause != 0 ? std::generic_category().message(cause) : sqlite3_errstr(status),
                  is_damage);
}

}  // namespace

class StateFile::Statement {
 public:
  Statement(sqlite3* database, const char* sql) : database_(database) {
    check(database, sqlite3_prepare_v2(database, sql, -1, &statement_, nullptr));
  }
  ~Statement() { sqlite3_finalize(statement_); }
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;

  Statement& bind(std::int64_t number) {
    check(database_, sqlite3_bind_int64(statement_, ++bound_, number));
    return *this;
  }
  Statement& bind(std::string_view bytes) {
    check(database_,
          sqlite3_bind_blob64(statement_, ++bound_, bytes.data(), bytes.size(), SQLITE_STATIC));
    return *this;
  }

  /// Returns whether there is a row.
  bool step() {
    const int status = sqlite3_step(statement_);
    check(database_, status);
    return status == SQLITE_ROW;
  }

  std::int64_t number(int column) { return sqlite3_column_int64(statement_, column); }
  std::string_view bytes(int column) {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3* database_;
  sqlite3_stmt* statement_ = nullptr;
  int bound_ = 0;
};

StateFile::StateFile(const std::filesystem::path& file, Mode mode)
    : database_(nullptr, sqlite3_close) {
  if (mode == Mode::create) {
    // SQLite would make it readable by all. Its journal takes on this mode.
    const int created = open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                             S_IRUSR | S_IWUSR);
    if (created < 0) throw DiskError(std::generic_category().message(errno), false);
    close(created);
  }
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(file.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
  database_.reset(opened);
  check(opened, status);
  // Without the first, SQLite reads nothing of a file that is cut short.
  execute(
      "PRAGMA writable_schema = ON; PRAGMA cache_size = -256; PRAGMA cell_size_check = ON; PRAGMA "
      "secure_delete = OFF");
  if (mode == Mode::existing) return;
  execute(
      "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; BEGIN;"
      "CREATE TABLE header (checksum INTEGER, bytes BLOB);"
      "CREATE TABLE segments (id INTEGER PRIMARY KEY, shard INTEGER, checksum INTEGER, bytes BLOB);"
      "CREATE INDEX by_shard ON segments (shard); COMMIT");
}

StateFile::Header StateFile::read_header() {
  Statement row(database_.get(), "SELECT checksum, bytes FROM header");
  if (!row.step() || row.number(0) != checksum_of(0, row.bytes(1)))
    throw DiskError("its header fails its checksum", true);
  std::string_view bytes = row.bytes(1);
  if (const auto version = unpack<std::uint32_t>(bytes); version != disk_format_version) {
    throw ConfigError(
        fmt::format("{} is in format {}, from a newer Ratewell; run that one, or remove the file "
                    "to start afresh",
                    sqlite3_db_filename(database_.get(), "main"), version));
  }
  return {unpack<DigestSalt>(bytes), unpack<std::uint32_t>(bytes), unpack<Time>(bytes),
          unpack<std::uint64_t>(bytes)};
}

std::uint64_t StateFile::read_segments(
    absl::FunctionRef<void(std::uint32_t, std::string_view)> use) {
  Statement rows(database_.get(), "SELECT shard, checksum, bytes FROM segments ORDER BY id");
  std::uint64_t whole = 0;
  while (rows.step()) {
    const auto shard = static_cast<std::uint32_t>(rows.number(0));
    if (rows.number(1) != checksum_of(shard, rows.bytes(2))) continue;
    use(shard, rows.bytes(2));
    ++whole;
  }
  return whole;
}

void StateFile::begin() { execute("BEGIN IMMEDIATE"); }

void StateFile::append(std::uint32_t shard, std::string_view segment) {
  Statement(database_.get(), "INSERT INTO segments (shard, checksum, bytes) VALUES (?, ?, ?)")
      .bind(shard)
      .bind(checksum_of(shard, segment))
      .bind(segment)
      .step();
}

void StateFile::erase_segments_of(std::uint32_t shard) {
  Statement(database_.get(), "DELETE FROM segments WHERE shard = ?").bind(shard).step();
}

void StateFile::commit(Header header) {
  if (Statement count(database_.get(), "SELECT count(*) FROM segments"); count.step())
    header.segment_count = count.number(0);
  std::string bytes;
  pack(bytes, disk_format_version, header.salt, header.shard_count, header.saved_at,
       header.segment_count);
  execute("DELETE FROM header");
  Statement(database_.get(), "INSERT INTO header VALUES (?, ?)")
      .bind(checksum_of(0, bytes))
      .bind(bytes)
      .step();
  execute("COMMIT");
}

void StateFile::execute(const char* sql) {
  check(database_.get(), sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr));
}

}  // namespace ratewell::memory
