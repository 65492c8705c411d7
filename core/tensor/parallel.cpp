#include "tensor/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "tensor/float_environment.hpp"

namespace hoist::tensor {
namespace {

/// Elements that repay the start of a thread.
constexpr std::uint64_t elements_per_thread = 1 << 20;
/// Threads claim this many elements at a time, so one that loses its processor holds up little.
constexpr std::uint64_t elements_per_claim = 1 << 18;

std::uint64_t threads_for(std::uint64_t elements, unsigned allowed) {
  const std::uint64_t useful = elements / elements_per_thread;
  if (useful < 2) return 1;
  return std::min<std::uint64_t>(useful,
                                 allowed > 0 ? allowed : std::thread::hardware_concurrency());
}

}  // namespace

void in_parallel(std::uint64_t count, std::uint64_t elements, unsigned threads,
                 const std::function<void(std::uint64_t, std::uint64_t)>& work) {
  if (count == 0 || elements == 0) return;
  const std::uint64_t claim = std::max<std::uint64_t>(elements_per_claim / elements, 1);
  std::atomic<std::uint64_t> unclaimed = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;  // written by the thread that sets `failed`
  const auto claim_and_work = [&] {
    const DefaultFloatEnvironment environment;
    try {
      for (std::uint64_t begin = 0; !failed && (begin = unclaimed.fetch_add(claim)) < count;) {
        work(begin, std::min(begin + claim, count));
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };

  const std::uint64_t wanted = std::min(threads_for(count * elements, threads), count);
  std::vector<std::jthread> others;
  while (others.size() + 1 < wanted) {
    try {
      others.emplace_back(claim_and_work);
    } catch (const std::system_error&) {
      break;  // the threads that did start claim all the work
    }
  }
  claim_and_work();
  others.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace hoist::tensor
