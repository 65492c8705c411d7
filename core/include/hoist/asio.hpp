// Waiting for operations the Asio way. Not part of hoist.hpp, since it needs Boost.
#pragma once

#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include <exception>
#include <memory>
#include <utility>

#include "hoist/operation.hpp"

namespace hoist {

/// Completes with `void(std::exception_ptr)`, null if the operation is done, on the handler's own
/// executor. So `co_await` and a future throw its error. Cancelling the wait cancels the operation,
/// if that has not started.
template <boost::asio::completion_token_for<void(std::exception_ptr)> Token>
auto async_wait(const Operation& operation, Token&& token) {
  namespace asio = boost::asio;
  const auto initiate = []<class Handler>(Handler handler, const Operation& awaited) {
    if (auto slot = asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
      slot.assign([awaited](asio::cancellation_type type) {
        if (type != asio::cancellation_type::none) awaited.cancel();
      });
    }
    auto work = asio::make_work_guard(asio::get_associated_executor(handler));
    // Shared, because a handler need not be copyable and a callback must be.
    auto pending =
        std::make_shared<std::pair<Handler, decltype(work)>>(std::move(handler), std::move(work));
    awaited.then([pending = std::move(pending)](const std::exception_ptr& error) {
      asio::post(pending->second.get_executor(),
                 [complete = std::move(pending->first), error]() mutable {
                   asio::get_associated_cancellation_slot(complete).clear();
                   std::move(complete)(error);
                 });
    });
  };
  return asio::async_initiate<Token, void(std::exception_ptr)>(initiate, token, operation);
}

}  // namespace hoist
