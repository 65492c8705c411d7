#include "mailbox.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <type_traits>

#include "hoist/text.hpp"

namespace hoist::mpi {
namespace {

using namespace std::chrono_literals;

constexpr int notice_tag = 0;
static_assert(std::is_trivially_copyable_v<Notice>);

int largest_tag() {
  const int* bound = nullptr;
  int is_known = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&bound), &is_known);
  return is_known != 0 ? *bound : 32767;
}

Error as_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& own) {
    return own;
  } catch (const std::exception& other) {
    return {ErrorCode::failed, other.what()};
  } catch (...) {
    return {ErrorCode::failed, "something was thrown that is no std::exception"};
  }
}

}  // namespace

Mailbox::Mailbox(const Session& session, Seconds patience)
    : communicator_(session.communicator()),
      rank_(session.rank()),
      patience_(patience),
      numbers_in_lane_(largest_tag() / 2),
      ledger_(session.rank(), session.ranks()),
      thread_([this] {
        try {
          serve();
        } catch (...) {
          abort(std::current_exception());  // the others cannot be told in any other way
        }
      }) {}

Ticket Mailbox::promise(Lane lane, int to) {
  Ticket ticket;
  change([&] { ticket = ledger_.promise(lane, to); });
  return ticket;
}

Ticket Mailbox::expect(Lane lane, int from) {
  Ticket ticket;
  change([&] { ticket = ledger_.expect(lane, from); });
  return ticket;
}

void Mailbox::send(const Ticket& ticket, std::span<const std::byte> bytes, Done done) {
  change([&] { letters_.push_back({address_of(ticket), bytes, nullptr, std::move(done)}); });
}

void Mailbox::receive(const Ticket& ticket, Room room, Done done) {
  change([&] { letters_.push_back({address_of(ticket), {}, std::move(room), std::move(done)}); });
}

void Mailbox::fail(const std::exception_ptr& error) {
  const Error cause = as_error(error);
  change([&] {
    if (!is_sealed_) ledger_.fail(cause.code(), cause.what());
  });
}

void Mailbox::fail_soon(const std::exception_ptr& error) {
  const std::lock_guard lock(mutex_);
  if (suspect_) return;
  suspect_ = error;
  suspected_at_ = Clock::now();
}

std::exception_ptr Mailbox::fault() {
  const std::lock_guard lock(mutex_);
  const std::optional<Fault>& fault = ledger_.fault();
  return fault ? fault->error() : nullptr;
}

void Mailbox::leave() {
  change([&] { ledger_.leave(); });
}

void Mailbox::close() {
  change([&] { is_closing_ = true; });
  thread_.join();
}

Mailbox::Address Mailbox::address_of(const Ticket& ticket) const noexcept {
  const auto number = static_cast<int>(ticket.number % numbers_in_lane_);
  return {ticket.peer, notice_tag + 1 + 2 * number + static_cast<int>(ticket.lane)};
}

void Mailbox::change(const std::function<void()>& edit) {
  const std::lock_guard lock(mutex_);
  edit();
  has_changed_ = true;
  changed_.notify_one();
}

void Mailbox::serve() {
  Clock::time_point last_event = Clock::now();
  while (!has_ended()) {
    bool is_lively = take_letters();
    is_lively |= take_arrivals();
    is_lively |= pair_up();
    is_lively |= collect();

    const Clock::time_point now = Clock::now();
    watch(now);
    if (is_lively) last_event = now;
    rest(now - last_event);
  }
}

bool Mailbox::take_letters() {
  std::unique_lock lock(mutex_);
  const bool has_changed = std::exchange(has_changed_, false);
  std::vector<Letter> letters = std::exchange(letters_, {});
  const auto notices = std::make_shared<const std::vector<Notice>>(ledger_.take_notices());
  const bool has_failed = ledger_.fault().has_value();
  lock.unlock();

  for (int peer = 0; const Notice& notice : *notices) {
    start_send({{peer++, notice_tag},
                std::as_bytes(std::span(&notice, 1)),
                nullptr,
                [notices](const std::exception_ptr&) {}});
  }
  for (Letter& letter : letters) {
    if (has_failed) {
      letter.done(fault());
    } else if (letter.room) {
      const Address address = letter.address;
      expected_.emplace(address, std::move(letter));
    } else {
      start_send(std::move(letter));
    }
  }
  return has_changed;
}

// A probe tells the size before any memory is named, and leaves no receive to be cancelled.
bool Mailbox::take_arrivals() {
  for (bool found_any = false;; found_any = true) {
    Arrival arrival{};
    MPI_Status status{};
    int is_found = 0;
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, communicator_, &is_found, &arrival.message, &status);
    if (is_found == 0) return found_any;
    if (status.MPI_TAG == notice_tag) {
      Notice notice;
      MPI_Mrecv(&notice, sizeof notice, MPI_BYTE, &arrival.message, MPI_STATUS_IGNORE);
      change([&] { ledger_.hear(status.MPI_SOURCE, notice); });
    } else {
      MPI_Get_count(&status, MPI_BYTE, &arrival.bytes);
      arrived_.emplace(Address(status.MPI_SOURCE, status.MPI_TAG), arrival);
    }
  }
}

bool Mailbox::pair_up() {
  const std::size_t waiting = arrived_.size();
  for (auto arrival = arrived_.begin(); arrival != arrived_.end();) {
    const auto [letter, end] = expected_.equal_range(arrival->first);
    if (letter == end) {
      ++arrival;
      continue;
    }
    try {
      start_receive(arrival->second, letter->second.room, letter->second.done);
    } catch (...) {
      fail(std::current_exception());
      break;
    }
    expected_.erase(letter);
    arrival = arrived_.erase(arrival);
  }

  if (const std::exception_ptr error = fault()) {
    for (const auto& [address, letter] : std::exchange(expected_, {})) letter.done(error);
    for (const auto& [address, arrival] : std::exchange(arrived_, {})) {
      const auto bin = std::make_shared<std::vector<std::byte>>(arrival.bytes);
      start_receive(
          arrival, [&](std::size_t) { return bin->data(); }, [bin](const std::exception_ptr&) {});
    }
  }
  return arrived_.size() < waiting;
}

void Mailbox::start_send(Letter letter) {
  const auto [peer, tag] = letter.address;
  endings_.push_back(std::move(letter.done));
  MPI_Issend(letter.bytes.data(), static_cast<int>(letter.bytes.size()), MPI_BYTE, peer, tag,
             communicator_, &requests_.emplace_back());
}

void Mailbox::start_receive(Arrival arrival, const Room& room, Done done) {
  std::byte* memory = room(arrival.bytes);
  endings_.push_back(std::move(done));
  MPI_Imrecv(memory, arrival.bytes, MPI_BYTE, &arrival.message, &requests_.emplace_back());
}

bool Mailbox::collect() {
  if (requests_.empty()) return false;
  std::vector<int> ended(requests_.size());
  int count = 0;
  MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count, ended.data(),
               MPI_STATUSES_IGNORE);
  for (int i = 0; i < count; ++i) std::exchange(endings_[ended[i]], nullptr)(fault());
  std::erase(requests_, MPI_REQUEST_NULL);
  std::erase_if(endings_, [](const Done& done) { return !done; });
  return count > 0;
}

bool Mailbox::has_ended() {
  const std::lock_guard lock(mutex_);
  if (!requests_.empty()) return false;
  if (is_sealed_) return true;
  if (!is_closing_ || has_changed_ || !ledger_.have_all_left()) return false;
  is_sealed_ = true;
  endings_.emplace_back([](const std::exception_ptr&) {});
  MPI_Ibarrier(communicator_, &requests_.emplace_back());
  return false;
}

void Mailbox::watch(Clock::time_point now) {
  std::unique_lock lock(mutex_);
  const std::exception_ptr due =
      now - suspected_at_ > 500ms ? std::exchange(suspect_, {}) : nullptr;
  lock.unlock();
  if (due) fail(due);
  if (!failed_at_ && fault()) failed_at_ = now;
  if (failed_at_ && now - *failed_at_ > patience_) abort(fault());
}

// MPI can wake no thread, and moves a long message only while it is asked about it. So the thread
// polls: at once after an event, then so that it adds a sixteenth to a wait, up to a limit.
void Mailbox::rest(Clock::duration idle) {
  if (idle < 100us) return std::this_thread::yield();
  const Clock::duration limit = !requests_.empty() ? 100us : !expected_.empty() ? 1ms : 50ms;
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::min(idle / 16, limit), [&] { return has_changed_; });
}

void Mailbox::abort(const std::exception_ptr& error) const {
  const std::string line = fmt::format("hoist: error: {}; rank {} ends the job by force\n",
                                       printable(as_error(error).what()), rank_);
  std::fputs(line.c_str(), stderr);
  MPI_Abort(communicator_, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace hoist::mpi
