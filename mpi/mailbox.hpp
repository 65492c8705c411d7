#pragma once

#include <mpi.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "hoist/units.hpp"
#include "ledger.hpp"
#include "session.hpp"

namespace hoist::mpi {

/// The one thread that drives all of a rank's messages. Any thread may use it.
///
/// Every send is synchronous, and after a fault every rank takes and drops whatever comes. So each
/// request ends, and a barrier that is entered after a rank's last leaves nothing in MPI.
class Mailbox {
 public:
  /// Is called once, with the job's fault if there is one, when the memory is no longer in use.
  using Done = std::function<void(const std::exception_ptr&)>;
  /// Gives the memory for a message of that size, or throws, which fails the job.
  using Room = std::function<std::byte*(std::size_t bytes)>;

  Mailbox(const Session& session, Seconds patience);
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox() = default;

  /// As in Ledger. Each ticket must then be used, or the job failed.
  Ticket promise(Lane lane, int to);
  Ticket expect(Lane lane, int from);
  void send(const Ticket& ticket, std::span<const std::byte> bytes, Done done);
  void receive(const Ticket& ticket, Room room, Done done);

  void fail(const std::exception_ptr& error);
  /// The same, unless another fault comes within a moment. That may be what this one follows from.
  void fail_soon(const std::exception_ptr& error);
  [[nodiscard]] std::exception_ptr fault();
  /// Tells the others that no more tickets will be taken.
  void leave();
  /// After `leave`, and once the tickets have been used: waits until every rank has got this far.
  void close();

 private:
  using Clock = std::chrono::steady_clock;
  using Address = std::pair<int, int>;  // the peer and the tag

  struct Letter {
    Address address;
    std::span<const std::byte> bytes;  ///< to send
    Room room;                         ///< or else to receive
    Done done;
  };
  struct Arrival {
    MPI_Message message;
    int bytes;
  };

  [[nodiscard]] Address address_of(const Ticket& ticket) const noexcept;
  void change(const std::function<void()>& edit);

  // On the thread. Those that return a bool say whether anything has happened.
  void serve();
  bool take_letters();
  bool take_arrivals();
  bool pair_up();
  bool collect();
  bool has_ended();
  void watch(Clock::time_point now);
  void rest(Clock::duration idle);
  void start_send(Letter letter);
  void start_receive(Arrival arrival, const Room& room, Done done);
  [[noreturn]] void abort(const std::exception_ptr& error) const;

  MPI_Comm communicator_;
  int rank_;
  Seconds patience_;
  std::uint64_t numbers_in_lane_;

  std::mutex mutex_;  // guards these
  std::condition_variable changed_;
  Ledger ledger_;
  std::vector<Letter> letters_;
  std::exception_ptr suspect_;
  Clock::time_point suspected_at_;
  bool has_changed_ = false;
  bool is_closing_ = false;
  bool is_sealed_ = false;  // the barrier has been entered, so the others can be told no more

  // The thread's own.
  std::multimap<Address, Letter> expected_;
  std::multimap<Address, Arrival> arrived_;
  std::vector<MPI_Request> requests_;
  std::vector<Done> endings_;  // one for each request
  std::optional<Clock::time_point> failed_at_;

  std::thread thread_;
};

}  // namespace hoist::mpi
