#include "algorithms/slots.hpp"

#include <algorithm>

namespace ratewell {

Slots::Totals Slots::totals(Time now) const {
  const Content* content = content_.get();
  if (content == nullptr) return {};
  Totals live{content->weight, std::ssize(content->holders), expires_at()};
  for (const Holder& holder : content->holders) {
    if (holder.expiry > now) break;
    live.used -= holder.weight;
    --live.open;
  }
  if (now < content->unnamed.ends_at) {
    live.used += content->unnamed.used;
    live.open += content->unnamed.open;
  }
  return live;
}

Time Slots::expires_at() const {
  if (content_.get() == nullptr) return {};
  return std::max(content_.get()->unnamed.ends_at,
                  holders().empty() ? Time{} : holders().back().expiry);
}

void Slots::hold(const Holder& holder, Time now) {
  if (holder.weight == 0 || holder.expiry <= now) return;
  auto& [holders, weight, unnamed] = content_.get_or_make();
  const auto live = std::ranges::upper_bound(holders, now, {}, &Holder::expiry);
  for (auto expired = holders.begin(); expired != live; ++expired) weight -= expired->weight;
  holders.erase(holders.begin(), live);
  holders.insert(std::ranges::upper_bound(holders, holder), holder);
  weight += holder.weight;
}

bool Slots::release(const Holder& holder, Time now) {
  if (holder.expiry <= now) return false;
  if (holder.weight == 0) return true;
  Content* content = content_.get();
  if (content == nullptr) return false;
  const auto found = std::ranges::lower_bound(content->holders, holder);
  if (found == content->holders.end() || *found != holder) return false;
  content->holders.erase(found);
  content->weight -= holder.weight;
  return true;
}

void Slots::add_unnamed(const Totals& more, Time now) {
  if (more.open == 0) return;
  Totals& unnamed = content_.get_or_make().unnamed;
  if (unnamed.ends_at <= now) unnamed = {};
  unnamed = {unnamed.used + more.used, unnamed.open + more.open,
             std::max(unnamed.ends_at, more.ends_at)};
}

void Slots::release_unnamed(Amount weight) {
  if (content_.get() == nullptr || weight == 0) return;
  Totals& unnamed = content_.get()->unnamed;
  unnamed.used -= weight;
  if (--unnamed.open <= 0 || unnamed.used <= 0) unnamed = {};
}

std::span<const Slots::Holder> Slots::holders() const {
  if (content_.get() == nullptr) return {};
  return content_.get()->holders;
}

std::size_t Slots::heap_bytes() const {
  if (content_.get() == nullptr) return 0;
  return content_.heap_bytes() + (content_.get()->holders.capacity() * sizeof(Holder));
}

}  // namespace ratewell
