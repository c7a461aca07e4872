#include "ratewell/limiter.hpp"

#include <functional>
#include <future>
#include <utility>

#include "limiter/callbacks.hpp"
#include "limiter/decide.hpp"
#include "limiter/leases.hpp"
#include "limiter/store_factory.hpp"
#include "rules/native/resolve.hpp"
#include "rules/overrides/new_overrides.hpp"
#include "rules/request/reservation.hpp"

namespace ratewell {
namespace {

constexpr Millis pause_after_a_failure(250);

bool is_passing(const Failed* failure) {
  return failure != nullptr &&
         (failure->cause == Cause::store_unavailable || failure->cause == Cause::overloaded);
}

Failed blocking_in_callback() {
  return bad_request("a callback cannot make a blocking call; use the asynchronous one");
}

}  // namespace

class Limiter::Impl {
  [[nodiscard]] auto planner(Operation operation, const Request& request,
                             Millis patience = {}) const {
    return [this, operation, &request, patience](Plan& plan) {
      plan.patience = patience;
      return resolve(*rules_, stores_.digester(), operation, request, plan, &stores_.overrides());
    };
  }

 public:
  Impl(const Rules& rules, const Options& options)
      : rules_(rules.parsed()),
        clock_(options.clock ? options.clock : std::make_shared<SteadyClock>()),
        stores_(options),
        store_(stores_.store_for_any_thread()) {
    stores_.set_limits(*rules_, {std::string(callers_limit)});
    stores_.keep_state_in(options.state_dir, std::chrono::seconds(5));
    override_store_ = &stores_.open_overrides();
  }

  void wait_for_callbacks() {
    // Callbacks may still end reservations, which the leases' thread then settles.
    callbacks_.wait_for_all();
    leases_.stop();
    callbacks_.wait_for_all();
  }

  Decision run(Operation operation, const Request& request, Millis patience = {}) const {
    // In its own callback it is refused on every store, so that moving to Redis brings no deadlock.
    if (Callbacks::any_running_on_this_thread() &&
        (callbacks_.running_on_this_thread() || !store_->finishes_at_once())) {
      return {blocking_in_callback()};
    }
    Decision decision;
    decide_and_wait(*store_, operation, planner(operation, request, patience),
                    [&](Decision&& made, const Plan& /*plan*/) { decision = std::move(made); });
    return decision;
  }

  void submit(Operation operation, const Request& request, Callback done) {
    callbacks_.expect();
    decide_async(*store_, {operation}, planner(operation, request),
                 [this, done = std::move(done)](Decision&& decision, const Plan& /*plan*/) mutable {
                   callbacks_.run(std::move(done), std::move(decision));
                 });
  }

  Decision acquire(const Request& request, Millis timeout) const {
    Decision decision = wait_for_admission(Operation::check, request, timeout);
    sit_out_delay(decision);
    return decision;
  }

  std::pair<Decision, std::shared_ptr<Lease>> hold(Request request, Millis timeout) {
    Decision decision = wait_for_admission(Operation::reserve, request, timeout);
    if (!decision.allowed()) return {decision, nullptr};
    request.reservation = decision.reservation;
    request.ttl = decision.ttl;
    auto lease = leases_.keep(request);
    sit_out_delay(decision);
    return {decision, lease};
  }

  OverrideResult set_override(const OverrideRequest& request) const {
    const auto made = make_override(request, *rules_, stores_.overrides());
    if (!made) return made.failure();
    if (auto failure = check_name_sets({&*made, 1}, stores_.overrides())) return *failure;
    return change_overrides(
        [&](OverrideStore::Done done) { override_store_->put({*made}, std::move(done)); });
  }

  OverrideResult lift(std::string_view text) const {
    const auto id = parse_override_id(text);
    if (!id) return no_such_override(text);
    return change_overrides(
        [id = *id, this](OverrideStore::Done done) { override_store_->lift(id, std::move(done)); });
  }

  std::vector<Override> overrides() const {
    std::vector<Override> all;
    for (const SharedOverride& record : stores_.overrides().list())
      all.push_back(record->summary());
    return all;
  }

 private:
  static OverrideResult change_overrides(const std::function<void(OverrideStore::Done)>& change) {
    if (Callbacks::any_running_on_this_thread())
      return bad_request("a callback cannot change overrides, since that blocks");
    const auto promise = std::make_shared<std::promise<OverrideResult>>();
    auto outcome = promise->get_future();
    change([promise](const Result<std::vector<OverrideRecord>>& changed) {
      promise->set_value(changed ? OverrideResult(changed->front().summary()) : changed.failure());
    });
    return outcome.get();
  }

  Decision wait_for_admission(Operation operation, Request request, Millis timeout) const {
    if (Callbacks::any_running_on_this_thread()) return {blocking_in_callback()};
    const Time started = clock_->now();
    const auto spent = [&] { return std::chrono::floor<Millis>(clock_->now() - started); };
    const bool makes_ids = operation == Operation::reserve && request.reservation.empty();
    for (bool is_repeat = false;;) {
      if (makes_ids && !is_repeat) request.reservation = new_reservation_id();
      Decision decision = run(operation, request, timeout - std::min(spent(), timeout));
      // Under its id a reserve is safe to repeat, so a store that fails is waited out too.
      is_repeat = operation == Operation::reserve && is_passing(decision.failure());
      const auto wait = is_repeat ? pause_after_a_failure : decision.retry_after();
      if (decision.allowed() || !wait || spent() + *wait > timeout) return decision;
      clock_->sleep_for(*wait);
    }
  }

  void sit_out_delay(Decision& decision) const {
    if (auto* allowed = std::get_if<Allowed>(&decision.verdict))
      clock_->sleep_for(std::exchange(allowed->delay, Millis::zero()));
  }

  std::shared_ptr<const RuleSet> rules_;
  std::shared_ptr<Clock> clock_;
  Callbacks callbacks_;
  StoreFactory stores_;
  std::shared_ptr<Store> store_;
  OverrideStore* override_store_ = nullptr;
  Leases leases_{
      [this](Operation operation, const Request& request) { return run(operation, request); },
      std::bind_front(&Impl::submit, this)};
};

Limiter::Limiter(const Rules& rules, const Options& options)
    : impl_(std::make_unique<Impl>(rules, options)) {}

// Callbacks may still call this limiter, so they must end before `impl_` starts to.
Limiter::~Limiter() {
  if (impl_) impl_->wait_for_callbacks();
}

Limiter::Limiter(Limiter&& other) noexcept = default;

Limiter& Limiter::operator=(Limiter&& other) noexcept {
  if (impl_) impl_->wait_for_callbacks();
  impl_ = std::move(other.impl_);
  return *this;
}

Decision Limiter::check(const Request& request) { return impl_->run(Operation::check, request); }
Decision Limiter::peek(const Request& request) { return impl_->run(Operation::peek, request); }
Decision Limiter::charge(const Request& request) { return impl_->run(Operation::charge, request); }
Decision Limiter::refund(const Request& request) { return impl_->run(Operation::refund, request); }
Decision Limiter::reset(const Request& request) { return impl_->run(Operation::reset, request); }

Decision Limiter::acquire(const Request& request, Millis timeout) {
  return impl_->acquire(request, timeout);
}

Decision Limiter::reserve(const Request& request) {
  return impl_->run(Operation::reserve, request);
}
Decision Limiter::renew(const Request& request) { return impl_->run(Operation::renew, request); }
Decision Limiter::settle(const Request& request) { return impl_->run(Operation::settle, request); }

Reservation Limiter::reservation(const Request& request, Millis timeout) {
  auto [decision, lease] = impl_->hold(request, timeout);
  return {std::move(decision), std::move(lease)};
}

OverrideResult Limiter::set_override(const OverrideRequest& request) {
  return impl_->set_override(request);
}
OverrideResult Limiter::lift(std::string_view id) { return impl_->lift(id); }
std::vector<Override> Limiter::overrides() const { return impl_->overrides(); }

void Limiter::check_async(const Request& request, Callback done) {
  impl_->submit(Operation::check, request, std::move(done));
}
void Limiter::peek_async(const Request& request, Callback done) {
  impl_->submit(Operation::peek, request, std::move(done));
}
void Limiter::charge_async(const Request& request, Callback done) {
  impl_->submit(Operation::charge, request, std::move(done));
}
void Limiter::refund_async(const Request& request, Callback done) {
  impl_->submit(Operation::refund, request, std::move(done));
}
void Limiter::reset_async(const Request& request, Callback done) {
  impl_->submit(Operation::reset, request, std::move(done));
}
void Limiter::reserve_async(const Request& request, Callback done) {
  impl_->submit(Operation::reserve, request, std::move(done));
}
void Limiter::renew_async(const Request& request, Callback done) {
  impl_->submit(Operation::renew, request, std::move(done));
}
void Limiter::settle_async(const Request& request, Callback done) {
  impl_->submit(Operation::settle, request, std::move(done));
}

}  // namespace ratewell
