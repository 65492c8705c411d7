// A job's life, and its messages as operations.
#include <algorithm>
#include <climits>
#include <future>
#include <utility>

#include "refuse.hpp"
#include "state.hpp"

namespace hoist::mpi {
namespace {

void require_sendable(std::uint64_t bytes) {
  if (bytes <= INT_MAX) return;
  refuse(ErrorCode::invalid_argument, "a message of {} is not below 2 GiB; send it in parts",
         format_size(bytes));
}

HostBuffer stage_for(const TensorView& view, const Device& device) {
  const std::uint64_t bytes = bytes_of(view.dtype(), view.shape());
  require_sendable(bytes);
  return device.allocate_host(bytes);
}

/// Lets go of the memory first, so that it is free when the operation has ended.
Mailbox::Done ending(Completion end, HostBuffer stage) {
  return [end = std::move(end), stage = std::move(stage)](const std::exception_ptr& error) mutable {
    stage = {};
    end(error);
  };
}

}  // namespace

void run(const Runtime& runtime, const std::function<void(const Job&)>& body,
         const JobOptions& options) {
  const Job job(std::make_unique<Job::State>(runtime, options));
  try {
    body(job);
  } catch (...) {
    job.state_->mailbox->fail(std::current_exception());
  }
  job.state_->finish();
}

Operation Job::State::track(const std::function<Operation()>& start) try {
  Operation operation = start();
  const std::lock_guard lock(mutex);
  if (under_way.size() == under_way.capacity()) {
    std::erase_if(under_way,
                  [](const Operation& one) { return one.state() == OperationState::done; });
    under_way.reserve(2 * under_way.size());
  }
  under_way.push_back(operation);
  return operation;
} catch (...) {
  mailbox->fail(std::current_exception());
  throw;
}

void Job::State::finish() {
  mailbox->leave();
  // One may be waiting for work of the application's that a fault has left undone for good.
  const auto cancel_after_fault = [&] {
    if (!mailbox->fault()) return;
    for (const Operation& operation : under_way) operation.cancel();
  };
  for (const Operation& operation : under_way) {
    try {
      do {
        if (operation.state() < OperationState::done) cancel_after_fault();
      } while (!operation.wait_for(Seconds(0.05)));
    } catch (...) {
      mailbox->fail(std::current_exception());
    }
  }
  mailbox->close();
  const std::exception_ptr fault = mailbox->fault();
  try {
    restore_budgets();
  } catch (const Error&) {
    if (!fault) throw;  // else it is likely to follow from that, as from a lost device
  }
  if (fault) std::rethrow_exception(fault);
}

Job::Job(std::unique_ptr<State> state) noexcept : state_(std::move(state)) {}
Job::~Job() = default;

int Job::rank() const noexcept { return state_->session.rank(); }
int Job::ranks() const noexcept { return state_->session.ranks(); }

Operation Job::send(const Device& device, const TensorView& from, int to,
                    const OperationOptions& options) const {
  const HostBuffer stage = stage_for(from, device);
  const std::shared_ptr<Mailbox>& mailbox = state_->mailbox;
  const Ticket ticket = mailbox->promise(Lane::tensors, to);
  const Operation staged = state_->track(
      [&] { return state_->runtime->copy(from, {stage, from.dtype(), from.shape()}, options); });
  return state_->track([&] {
    Operation sent = state_->runtime->defer(
        [=](Completion end) { mailbox->send(ticket, stage.span(), ending(std::move(end), stage)); },
        {.priority = options.priority, .after = {staged}});
    sent.then([mailbox, sent](const std::exception_ptr& error) {
      // Sends are mostly cancelled on account of an error that is about to be thrown.
      if (sent.state() == OperationState::cancelled) return mailbox->fail_soon(error);
      if (error) mailbox->fail(error);
    });
    return sent;
  });
}

Operation Job::receive(const Device& device, const TensorView& to, int from,
                       const OperationOptions& options) const {
  const HostBuffer stage = stage_for(to, device);
  const auto room = [from, bytes = stage.span(), dtype = to.dtype(),
                     shape = to.shape()](std::size_t size) {
    if (size == bytes.size()) return bytes.data();
    refuse(ErrorCode::invalid_argument, "rank {} has sent {} bytes, but {} {} takes {}", from, size,
           name_of(dtype), format_shape(shape), bytes.size());
  };
  const std::shared_ptr<Mailbox>& mailbox = state_->mailbox;
  const Ticket ticket = mailbox->expect(Lane::tensors, from);
  // The message may come while its place is still in use.
  OperationOptions placing = options;
  placing.after.push_back(state_->track([&] {
    return state_->runtime->defer(
        [=](Completion end) { mailbox->receive(ticket, room, ending(std::move(end), stage)); },
        {.priority = options.priority});
  }));
  return state_->track(
      [&] { return state_->runtime->copy({stage, to.dtype(), to.shape()}, to, placing); });
}

std::vector<std::string> Job::exchange(std::string_view mine) const {
  require_sendable(mine.size());
  Mailbox& mailbox = *state_->mailbox;
  std::vector<std::string> all(ranks());
  std::vector<std::future<void>> endings;
  const auto awaited = [&] {
    const auto ended = std::make_shared<std::promise<void>>();
    endings.push_back(ended->get_future());
    return [ended](const std::exception_ptr&) { ended->set_value(); };
  };
  for (int peer = 0; peer < ranks(); ++peer) {
    const auto room = [&text = all[peer]](std::size_t bytes) {
      text.resize(bytes);
      return reinterpret_cast<std::byte*>(text.data());
    };
    mailbox.receive(mailbox.expect(Lane::exchanges, peer), room, awaited());
    mailbox.send(mailbox.promise(Lane::exchanges, peer), std::as_bytes(std::span(mine)), awaited());
  }
  for (const std::future<void>& ended : endings) ended.wait();
  if (const std::exception_ptr fault = mailbox.fault()) std::rethrow_exception(fault);
  return all;
}

}  // namespace hoist::mpi
