#include "store/redis/connection/node_connection.hpp"

#include <utility>

#include <fmt/format.h>

#include "store/redis/connection/handshake.hpp"
#include "store/redis/connection/keyspace.hpp"

namespace ratewell::redis {
namespace {

constexpr Micros health_check_interval = std::chrono::seconds(5);
/// Of a whole process, so that an idle one costs Redis no more with more threads.
constexpr std::size_t health_checks_in_an_interval = 8;
constexpr Micros recovery_check_interval = std::chrono::milliseconds(100);

}  // namespace

NodeConnection::NodeConnection(Context& context, Listener& listener, HostPort address)
    : context_(context),
      listener_(listener),
      address_(std::move(address)),
      name_("Redis at " + address_.text()),
      breaker_(context.settings.timeout),
      timer_(context.scheduler.make_timer()) {}

void NodeConnection::connect() {
  const Settings& settings = context_.settings;
  const auto on_fault = [this](const Fault& fault) { fail(fault); };
  is_ready_ = is_asking_info_ = false;
  const auto credentials = current_credentials(settings);
  if (!credentials) {
    session_.reset();
    return timer_->set({}, [this, why = credentials.failure().message] { fail({why, true}); });
  }
  // Cancels the last session's health check.
  timer_ = context_.scheduler.make_timer();
  session_ = std::make_unique<Session>(context_.scheduler, context_.dialer, address_,
                                       outage_ ? context_.probe_timeout() : settings.timeout,
                                       [this](const Fault& fault) { on_lost(fault); });
  log_in(*session_, credentials_ = *credentials, on_fault);
  prove_usable(*session_, settings, listener_.probe_tag(), on_fault, [this] { on_proven(); });
}

void NodeConnection::on_proven() {
  const auto go_on = [this](Grouping grouping) {
    has_regrouped_ = std::exchange(context_.grouping, grouping) != grouping || has_regrouped_;
    if (grouping == Grouping::by_tag) {
      context_.health.report_layout(name_ +
                                    " is not one keyspace, so each subject gets its own call");
    }
    // Connecting may take longer, but a server whose answers do would fail again at once.
    session_->set_timeout(context_.settings.timeout);
    check_health();
  };
  // A Cluster has said what it is, and what Sentinel names is a real server.
  if (context_.grouping == Grouping::by_slot || context_.settings.location.uses_sentinel()) {
    return go_on(context_.grouping);
  }
  find_grouping(
      *session_, context_.settings.prefix, context_.random,
      [this](const Fault& fault) { fail(fault); }, go_on);
}

/// A token ends its connection when it expires, unless the next has been sent on it by then.
void NodeConnection::log_in_again_if_need_be() {
  if (context_.settings.password_file.empty()) return;
  const std::string topic = name_ + " login";
  const auto fresh = current_credentials(context_.settings);
  if (!fresh) return context_.health.set_warning(topic, fresh.failure().message);
  if (*fresh == credentials_) return context_.health.set_warning(topic, std::nullopt);
  // A refusal leaves the old login in force, so it is no failure yet.
  log_in(*session_, *fresh,
         [this, topic, older = std::exchange(credentials_, *fresh)](const Fault& fault) {
           credentials_ = older;
           context_.health.set_warning(
               topic, fmt::format("{} keeps its old login: {}", name_, fault.message));
         });
}

/// Finds a dead connection before a request does.
void NodeConnection::check_health() {
  log_in_again_if_need_be();
  const auto on_answer = [this, sent_at = context_.scheduler.now()] {
    on_healthy(std::chrono::ceil<Micros>(context_.scheduler.now() - sent_at));
  };
  // Only a write shows whether a server that is recovering is full.
  if (!answers_info_ || (is_ready_ && outage_)) {
    return probe(
        *session_, context_.settings, listener_.probe_tag(),
        [this](const Fault& fault) { fail(fault); }, on_answer);
  }
  is_asking_info_ = true;
  session_->send(command({"INFO", "memory"}), [this, on_answer](const Reply& info) {
    is_asking_info_ = false;
    note_policy(info);
    on_answer();
  });
}

void NodeConnection::check_health_after(std::size_t intervals) {
  timer_->set(health_check_interval, [this, intervals] {
    if (intervals == 1) return check_health();
    log_in_again_if_need_be();
    check_health_after(intervals - 1);
  });
}

void NodeConnection::note_policy(const Reply& info) {
  auto warning = evicting_policy(info);
  if (warning) {
    warning = fmt::format(
        "{} may evict our keys, which hands out fresh quota; change its maxmemory-policy from {} "
        "to noeviction",
        name_, *warning);
  }
  context_.health.set_warning(name_, warning);
}

void NodeConnection::on_healthy(Micros round_trip) {
  using Verdict = CircuitBreaker::Verdict;
  const bool was_ready = std::exchange(is_ready_, true);
  const Verdict verdict =
      outage_ ? breaker_.on_probe(round_trip, context_.scheduler.now()) : Verdict::closed;
  if (verdict == Verdict::closed) {
    check_health_after(1 + ((context_.settings.loops - 1) / health_checks_in_an_interval));
  } else {
    timer_->set(recovery_check_interval, [this] { check_health(); });
  }
  if (verdict == Verdict::too_slow) {
    context_.health.report_down(
        this, name_,
        {fmt::format("{} is unusable: it answers too near the time-out of {} ms", name_,
                     context_.settings.timeout.count())});
  }
  const bool is_news =
      verdict == Verdict::closed && (std::exchange(outage_, std::nullopt) || !was_ready);
  if (!was_ready) listener_.on_ready(round_trip, std::exchange(has_regrouped_, false));
  if (!is_news) return;
  context_.health.report_up(this, name_);
  listener_.on_usable();
}

void NodeConnection::on_lost(const Fault& fault) {
  context_.denials.forget();
  if (fault.is_hang_up && is_asking_info_ && !is_ready_) {
    answers_info_ = false;
    return connect();
  }
  // Redis and proxies close idle connections. That is no failure unless we cannot return.
  const bool was_idle = is_ready_ && !listener_.has_calls_in_flight() && !fault.is_silence;
  was_idle ? connect() : fail(fault);
}

void NodeConnection::fail(const Fault& fault) {
  const Fault named{fmt::format("{} is unusable: {}", name_, fault.message),
                    fault.is_misconfiguration};
  is_ready_ = false;
  answers_info_ = true;
  was_full_ = fault.is_full;
  breaker_.on_failure(fault, context_.scheduler.now());
  context_.health.report_down(this, name_, named);
  context_.denials.forget();
  const bool began = !std::exchange(outage_, Failed{Cause::store_unavailable, named.message});
  // Often it was only the connection, so the first probe comes sooner.
  const Micros pause = context_.probe_interval() / (began ? 10 : 1);
  if (began) back_off_.end();
  timer_->set(pause + back_off_.after(fault, pause), [this] { connect(); });
  listener_.on_failed(named, began, std::move(session_));
}

void NodeConnection::retire() {
  context_.health.report_up(this, name_, "is no longer needed");
  context_.health.set_warning(name_, std::nullopt);
  context_.health.set_warning(name_ + " login", std::nullopt);
}

}  // namespace ratewell::redis
