#pragma once

#include <cstdint>
#include <functional>

#include "io/scheduler.hpp"
#include "store/store.hpp"

namespace ratewell::redis {

enum class Split : std::uint8_t { by_slot, by_tag, by_key };

/// Carries out a job whose keys cannot share a script call, as parts that go to `send`.
///
/// A check or charge takes its parts in turn. If one is refused, those before it are given back, so
/// the job is still all or nothing and never admits too much. Others may be denied in that moment.
void run_in_parts(Job& job, Split split, Scheduler& scheduler, std::function<void(Job&)> send);

}  // namespace ratewell::redis
