#include "server/reload/rule_book.hpp"

#include <fmt/format.h>

#include "base/stable_hash.hpp"
#include "rules/envoy/resolve.hpp"
#include "rules/native/resolve.hpp"
#include "server/resp/commands.hpp"

namespace ratewell {

std::size_t RuleBook::limit_count() const {
  return native.parsed()->limits().size() + envoy.rule_count;
}

std::string RuleBook::version() const {
  return fmt::format(
      "{:08x}", static_cast<std::uint32_t>(stable_hash(envoy.version, native.parsed()->version())));
}

std::set<std::string> RuleBook::limit_names() const {
  std::set<std::string> names;
  for (const auto& [name, quotas] : envoy.names) names.insert(name);
  for (const Limit& limit : native.parsed()->limits()) names.insert(limit.name);
  for (const auto name : {callers_limit, envoy::descriptors_own_limit, resp::throttle_limit})
    names.emplace(name);
  return names;
}

std::vector<std::filesystem::path> RuleSources::files() const {
  std::vector<std::filesystem::path> all;
  if (envoy_folder) all = envoy::config_files(*envoy_folder);
  if (file) all.push_back(*file);
  return all;
}

std::shared_ptr<const RuleBook> RuleSources::load() const {
  return std::make_shared<const RuleBook>(
      RuleBook{file ? Rules::from_file(*file) : fixed,
               envoy_folder ? envoy::load_config(*envoy_folder, envoy_settings) : envoy::Config()});
}

}  // namespace ratewell
