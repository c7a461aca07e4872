#pragma once

#include <string>

#include "server/metrics/monitor.hpp"

// What the dashboard's page reads, as JSON.

namespace ratewell {

/// Running totals, from which the page works out rates, and the subjects denied most.
std::string live_json(Monitor& monitor, Instant now);
std::string rules_json(const RuleBook& rules);

/// How the page refers to a denied subject.
std::string id_of(const DeniedSubjects::Entry& entry);

}  // namespace ratewell
