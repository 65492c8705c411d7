#pragma once

#include <mpi.h>

namespace hoist::mpi {

/// MPI itself, initialised if it was not, and a communicator of Hoist's own. Every rank makes and
/// destroys one together. An error of MPI on that communicator ends the job, in MPI's words.
class Session {
 public:
  explicit Session(MPI_Comm parent);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] MPI_Comm communicator() const noexcept { return communicator_; }
  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int ranks() const noexcept { return ranks_; }
  /// The lowest rank on this machine.
  [[nodiscard]] int machine() const noexcept { return machine_; }

 private:
  /// Finalises MPI if it has initialised it.
  struct Library {
    Library();
    Library(const Library&) = delete;
    Library& operator=(const Library&) = delete;
    ~Library();

    bool is_ours = false;
  };

  void require_threads();

  Library library_;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int ranks_ = 1;
  int machine_ = 0;
};

}  // namespace hoist::mpi
