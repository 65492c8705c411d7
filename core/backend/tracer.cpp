#include "backend/tracer.hpp"

#include <algorithm>
#include <utility>

#include "hoist/error.hpp"

namespace hoist::backend {
namespace {

/// Moments that streams have yet to pass. Beyond so many, no span begins.
constexpr std::size_t most_pending = 8192;
constexpr auto read_period = std::chrono::milliseconds(20);
constexpr auto poll_period = std::chrono::microseconds(200);
/// Less is the time that two timestamps in a row take.
constexpr auto shortest_stall = std::chrono::microseconds(20);

}  // namespace

struct Tracer::Moment {
  Moment(std::shared_ptr<Stream> its_stream, std::uint64_t its_session)
      : stream(std::move(its_stream)), session(its_session) {}
  Moment(const Moment&) = delete;
  Moment& operator=(const Moment&) = delete;
  /// If it is given up early, the device has yet to write the timestamp.
  ~Moment() {
    try {
      if (timestamp && !time) timestamp->secure();
    } catch (const std::exception&) {
      return;  // the stream has failed, and writes nothing more
    }
  }

  /// It stays without one if the stream has failed.
  void find_tick() try {
    if (!tick) tick = stream->mark_after(marks_before).tick;
  } catch (const Error&) {
    return;
  }

  std::shared_ptr<Stream> stream;
  std::uint64_t session;
  MomentPtr from;
  Stretch stretch;
  trace::Clock::time_point queued = trace::Clock::now();
  std::shared_ptr<Timestamp> timestamp{};
  /// Marks cost as much as timestamps, so many moments share one that is made later.
  std::uint64_t marks_before = 0;
  std::optional<std::uint64_t> tick{};
  /// On the device's clock, or without a timestamp on the host's. Empty if the stream failed.
  std::optional<std::chrono::nanoseconds> time{};
};

Tracer::Tracer(std::uint64_t limit_bytes)
    : recorder_(std::make_shared<trace::Recorder>(limit_bytes)) {}

void Tracer::start() {
  const std::lock_guard turn(switching_);
  if (is_on()) return;
  const std::lock_guard lock(mutex_);
  watcher_ = std::thread([this] { watch(); });
  recorder_->start();
  session_ = ++sessions_;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if host memory runs out
void Tracer::stop() noexcept {
  const std::lock_guard turn(switching_);
  if (!is_on()) return;
  {
    const std::lock_guard lock(mutex_);
    session_ = 0;
    woken_.notify_one();
  }
  watcher_.join();
  const auto deadline = trace::Clock::now() + std::chrono::seconds(1);
  for (collect(); pending_ > 0 && trace::Clock::now() < deadline; collect()) {
    std::this_thread::sleep_for(poll_period);
  }

  decltype(queued_) unfinished;  // given up after the lock
  const std::lock_guard lock(collecting_);
  unfinished.swap(queued_);
  for (const auto& [stream, moments] : unfinished) {
    for (const MomentPtr& moment : moments) recorder_->note_loss(moment->from ? 1 : 0);
  }
  recorder_->note_loss(std::exchange(stalls_, {}).size());
  clocks_.clear();
  pending_ = untimed_ = 0;
  recorder_->stop();
}

Tracer::MomentPtr Tracer::stamp(const std::shared_ptr<Stream>& stream, MomentPtr from,
                                Stretch stretch) noexcept try {
  const std::uint64_t session = from ? from->session : session_.load();
  if (session == 0 || session != session_) return nullptr;
  if (!from && pending_ >= most_pending) {
    recorder_->note_loss(1);
    return nullptr;
  }
  auto moment = std::make_shared<Moment>(stream, session);
  moment->from = std::move(from);
  moment->stretch = std::move(stretch);
  try {
    if (stream->device().capabilities().timing)
      moment->timestamp = Timestamp::record_unmarked(stream);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;  // an imported stream may have no clock
  }
  moment->marks_before = stream->marks_begun();
  // A driver may hold back what is not marked, and would then miss the start of a stall.
  if (!moment->timestamp || !moment->from) moment->tick = stream->mark();

  const std::lock_guard lock(mutex_);
  if (session != session_) return nullptr;
  arrived_.push_back(moment);
  const bool is_first_untimed = !moment->timestamp && untimed_++ == 0;
  if (pending_++ == 0 || is_first_untimed) woken_.notify_one();
  return moment;
} catch (const std::exception&) {
  recorder_->note_loss(1);  // those who use the stream will hear of its failure
  return nullptr;
}

void Tracer::watch() {
  std::unique_lock lock(mutex_);
  while (woken_.wait(lock, [&] { return pending_ > 0 || !is_on(); }), is_on()) {
    woken_.wait_for(lock, untimed_ > 0 ? poll_period : read_period);
    lock.unlock();
    collect();
    lock.lock();
  }
}

// A stall is recorded one sweep late, so that the copies which it waited for are known by then.
void Tracer::collect() noexcept try {
  const std::lock_guard lock(collecting_);
  sweep();
  if (!stalls_.empty()) sweep();
} catch (const std::exception&) {
  recorder_->note_loss(1);
}

void Tracer::sweep() {
  std::vector<MomentPtr> moments;
  {
    const std::lock_guard lock(mutex_);
    moments.swap(arrived_);
  }
  for (MomentPtr& moment : moments) {
    moment->find_tick();
    queued_[moment->stream.get()].push_back(std::move(moment));
  }

  // All are read before any is recorded, since each makes its device's clock more exact.
  moments.clear();
  for (auto& [stream, queue] : queued_) {
    while (!queue.empty() && settle(*queue.front())) {
      moments.push_back(std::move(queue.front()));
      queue.pop_front();
    }
  }
  std::erase_if(queued_, [](const auto& entry) { return entry.second.empty(); });

  const std::vector<MomentPtr> earlier_stalls = std::exchange(stalls_, {});
  for (MomentPtr& moment : moments) {
    if (moment->from && !moment->stretch.activity) {
      stalls_.push_back(std::move(moment));
    } else {
      record(*moment);
    }
  }
  for (const MomentPtr& moment : earlier_stalls) record(*moment);
}

bool Tracer::settle(Moment& moment) try {
  if (!moment.tick) return true;
  if (!moment.stream->has_reached(*moment.tick)) return false;
  moment.time = moment.timestamp
                    ? clocks_[&moment.stream->device()].read(moment.timestamp, moment.queued)
                    : trace::Clock::now().time_since_epoch();
  return true;
} catch (const Error&) {
  return true;
}

void Tracer::record(Moment& end) {
  --pending_;
  if (!end.timestamp) --untimed_;
  const MomentPtr start = std::move(end.from);
  if (!start) return;
  if (!start->time || !end.time) return recorder_->note_loss(1);

  const Device& device = end.stream->device();
  const auto on_host = [&](const Moment& moment, std::chrono::nanoseconds time) {
    return moment.timestamp ? clocks_[&device].on_host(time) : trace::Clock::time_point(time);
  };
  const auto& [subject, activity, cause, bytes] = end.stretch;
  trace::Event event{.kind = activity ? trace::Event::Kind::span : trace::Event::Kind::stall,
                     .activity = activity.value_or(Activity::compute),
                     .cause = cause.value_or(StallCause::link),
                     .device = device.id(),
                     .track = end.stream->name(),
                     .model = subject.model,
                     .name = subject.name,
                     .start = on_host(*start, *start->time),
                     .end = on_host(end, *end.time),
                     .bytes = bytes};
  if (activity) {
    // Work that took no time that the clock can tell still happened.
    event.end = std::max(event.end, event.start + std::chrono::nanoseconds(1));
    recorder_->add(event);
  } else if (event.end - event.start >= shortest_stall) {
    cause ? recorder_->add(event) : recorder_->add_wait_for_loads(event);
  }
}

void StreamSpan::end_stall(const trace::Subject& subject, std::optional<StallCause> cause) {
  if (start_) start_ = tracer_->stamp(start_->stream, start_, {.subject = subject, .cause = cause});
}

void StreamSpan::end(Activity activity, const trace::Subject& subject, std::uint64_t bytes) {
  if (const auto start = std::exchange(start_, nullptr)) {
    tracer_->stamp(start->stream, start,
                   {.subject = subject, .activity = activity, .bytes = bytes});
  }
}

}  // namespace hoist::backend
