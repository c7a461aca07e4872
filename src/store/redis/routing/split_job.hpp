#pragma once

#include <cstdint>
#include <functional>

#include <absl/functional/function_ref.h>

#include "io/scheduler.hpp"
#include "store/store.hpp"

namespace ratewell::redis {

/// Fills in the job's results and returns true, or leaves it alone.
using AnswerAtOnce = absl::FunctionRef<bool(Job&)>;

enum class Split : std::uint8_t { by_slot, by_tag, by_key };

/// Carries out a job whose keys cannot share a script call, as parts that go to `send`.
///
/// A check or charge takes its parts in turn. If one is refused, those before it are given back, so
/// the job is still all or nothing and never admits too much. Others may be denied in that moment.
void run_in_parts(Job& job, Split split, Scheduler& scheduler, AnswerAtOnce repeats_a_denial,
                  std::function<void(Job&)> send);

}  // namespace ratewell::redis
