#pragma once

#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "hoist/mpi.hpp"
#include "mailbox.hpp"
#include "session.hpp"

namespace hoist::mpi {

struct Job::State {
  State(const Runtime& its_runtime, const JobOptions& options)
      : runtime(&its_runtime),
        session(options.communicator),
        mailbox(std::make_shared<Mailbox>(session, options.patience)) {}

  /// `start` makes the operations for a ticket that has been taken. If it throws, the job fails.
  Operation track(const std::function<Operation()>& start);
  /// Waits for this rank's messages, and then for the other ranks. Throws the job's fault.
  void finish();
  /// Undoes `share_out`, except where the application has set another budget since.
  void restore_budgets();

  struct Division {
    Device device;
    std::uint64_t whole_bytes;
    std::uint64_t part_bytes;
  };

  const Runtime* runtime;
  Session session;
  std::shared_ptr<Mailbox> mailbox;  ///< callbacks may outlive the job
  std::vector<Division> divisions;

  std::mutex mutex;  // guards `under_way`
  std::vector<Operation> under_way;
};

/// Job::exchange for plain values. All ranks are taken to lay them out alike.
template <class Record>
  requires std::is_trivially_copyable_v<Record>
std::vector<std::vector<Record>> exchange_records(const Job& job, const std::vector<Record>& mine) {
  const std::span bytes = std::as_bytes(std::span(mine));
  std::vector<std::vector<Record>> all;
  for (const std::string& given :
       job.exchange({reinterpret_cast<const char*>(bytes.data()), bytes.size()})) {
    std::vector<Record>& records = all.emplace_back(given.size() / sizeof(Record));
    if (!records.empty())
      std::memcpy(records.data(), given.data(), records.size() * sizeof(Record));
  }
  return all;
}

}  // namespace hoist::mpi
