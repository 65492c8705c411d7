#include "webgpu/context.hpp"

#include <optional>
#include <sstream>
#include <string>
#include <utility>

namespace hoist::webgpu {
namespace {

/// The first error of this thread's current call.
thread_local std::optional<plugin::Error> raised;

/// wgpu spreads a report over indented lines, under a heading that says nothing.
std::string in_one_line(const std::string& report) {
  constexpr std::string_view heading = "Caused by:";
  const std::size_t start = report.find(heading);
  std::istringstream words(report.substr(start == std::string::npos ? 0 : start + heading.size()));
  std::string line;
  for (std::string word; words >> word;) line.append(line.empty() ? "" : " ").append(word);
  return line;
}

}  // namespace

Gpu::Gpu(const Api& functions, const Card& described, const plugin::Host& host)
    : api(functions), card(described), host_(host) {
  const WGPUFeatureName f16 = WGPUFeatureName_ShaderF16;
  WGPUDeviceDescriptor wanted{};
  wanted.requiredFeatureCount = card.info.dtypes >> HOIST_DTYPE_F16 & 1;
  wanted.requiredFeatures = &f16;
  wanted.requiredLimits = &card.limits;
  wanted.deviceLostCallbackInfo = {nullptr, WGPUCallbackMode_AllowSpontaneous, on_loss, this,
                                   nullptr};
  wanted.uncapturedErrorCallbackInfo = {nullptr, on_error, this, nullptr};

  std::string reason;
  const auto answer = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView words,
                         void* made, void* why) noexcept {
    *static_cast<WGPUDevice*>(made) = device;
    *static_cast<std::string*>(why) = text_of(words);
  };
  // wgpu-native answers before it returns.
  api.device_request(card.adapter.get(), &wanted,
                     {nullptr, WGPUCallbackMode_AllowSpontaneous, answer, &device_, &reason});
  if (device_ == nullptr) {
    throw plugin::Error(HOIST_FAILED, "wgpuAdapterRequestDevice: " + in_one_line(reason));
  }
  queue_ = api.device_queue(device_);
}

Gpu::~Gpu() {
  api.queue_release(queue_);
  if (!lost_) api.device_release(device_);
}

void Gpu::on_error(const WGPUDevice*, WGPUErrorType type, WGPUStringView words, void* gpu,
                   void*) noexcept {
  auto& self = *static_cast<Gpu*>(gpu);
  const std::string text = in_one_line(text_of(words));
  // An application's own calls on a native handle have no other way to be heard.
  self.host_.log(HOIST_LOG_DEBUG, text);
  // Some functions report these two as mistakes of the caller.
  if (text.ends_with("Parent device is lost")) self.lost_ = true;
  const bool full = type == WGPUErrorType_OutOfMemory || text.ends_with("enough memory left.");
  const hoist_status other =
      type == WGPUErrorType_Validation ? HOIST_INVALID_ARGUMENT : HOIST_FAILED;
  if (!raised) raised.emplace(full ? HOIST_OUT_OF_MEMORY : other, text);
}

void Gpu::on_loss(const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView, void* gpu,
                  void*) noexcept {
  static_cast<Gpu*>(gpu)->lost_ = true;
}

void Gpu::throw_if_lost() const {
  if (lost_) throw plugin::Error(HOIST_DEVICE_LOST, "wgpu-native has lost the device");
}

void Gpu::throw_if_raised() const {
  throw_if_lost();
  if (raised) throw plugin::Error(*raised);
}

std::unique_lock<std::recursive_mutex> Gpu::lock() {
  std::unique_lock held(mutex_);
  throw_if_lost();
  raised.reset();
  return held;
}

Owned<WGPUBuffer> Gpu::make_buffer(std::uint64_t bytes, WGPUBufferUsage usage, bool mapped) {
  const WGPUBufferDescriptor wanted{nullptr, {}, usage, bytes, mapped};
  return make(api.buffer_release, api.buffer_create, device_, &wanted);
}

void Gpu::submit(const std::function<void(WGPUCommandEncoder)>& record) {
  const auto held = lock();
  const auto encoder = make(api.encoder_release, api.encoder_create, device_, nullptr);
  record(encoder.get());
  const auto commands = make(api.commands_release, api.encoder_finish, encoder.get(), nullptr);
  WGPUCommandBuffer valid = commands.get();
  call(api.queue_submit, queue_, 1U, &valid);
}

void Gpu::copy(WGPUBuffer to, std::uint64_t to_offset, WGPUBuffer from, std::uint64_t from_offset,
               std::uint64_t bytes) {
  submit([&](WGPUCommandEncoder encoder) {
    call(api.encoder_copy, encoder, from, from_offset, to, to_offset, bytes);
  });
}

// Submits nothing, because lavapipe blocks a submission until the one before it has run. A write
// through the native queue goes out ahead of the next, and so before anything can read it.
std::uint64_t Gpu::fence() {
  const auto held = lock();
  // Each fence is called once, and in order.
  const auto count = [](WGPUQueueWorkDoneStatus, void* gpu, void*) noexcept {
    ++static_cast<Gpu*>(gpu)->passed_;
  };
  api.queue_on_done(queue_, {nullptr, WGPUCallbackMode_AllowSpontaneous, count, this, nullptr});
  return ++fences_;
}

bool Gpu::has_passed(std::uint64_t fence) {
  if (passed_ < fence) poll();
  throw_if_lost();
  return passed_ >= fence;
}

void Gpu::poll() {
  const std::unique_lock held(mutex_, std::try_to_lock);
  if (held && !lost_) api.device_poll(device_, false, nullptr);
  throw_if_lost();
}

}  // namespace hoist::webgpu
