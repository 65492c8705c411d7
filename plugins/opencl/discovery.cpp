#include "opencl/discovery.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <mutex>
#include <string_view>

namespace hoist::opencl {
namespace {

// Queries of cl_nv_device_attribute_query that the Khronos headers leave out.
constexpr cl_device_info nvidia_pci_bus = 0x4008;
constexpr cl_device_info nvidia_pci_slot = 0x4009;  // the device number * 8 + the function
constexpr cl_device_info nvidia_pci_domain = 0x400A;

/// For functions that end in a capacity, an array and a count. `none` is their code for no items.
template <class Item, class Function, class... Values>
std::vector<Item> list(const Symbol<Function>& symbol, cl_int none, Values... values) {
  cl_uint count = 0;
  const cl_int code = symbol.attempt(values..., 0, nullptr, &count);
  if (code == none) return {};
  if (code != CL_SUCCESS) throw error(symbol.name, code);
  std::vector<Item> items(count);
  if (count > 0) symbol(values..., count, items.data(), nullptr);
  return items;
}

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(' ') - first + 1);
}

/// What a device says about itself.
class Facts {
 public:
  Facts(const Api& api, cl_device_id device)
      : query_(api.device_info),
        device_(device),
        extensions_(' ' + text(CL_DEVICE_EXTENSIONS) + ' ') {}

  template <class Value>
  [[nodiscard]] Value get(cl_device_info key) const {
    return query_.get<Value>(device_, key);
  }
  template <class Value>
  [[nodiscard]] std::optional<Value> find(cl_device_info key) const {
    return query_.find<Value>(device_, key);
  }
  [[nodiscard]] bool flag(cl_device_info key) const {
    return find<cl_bool>(key).value_or(CL_FALSE) != CL_FALSE;
  }
  [[nodiscard]] std::string text(cl_device_info key) const {
    return trimmed(query_.text(device_, key));
  }
  [[nodiscard]] bool has(const std::string& extension) const {
    return extensions_.find(' ' + extension + ' ') != std::string::npos;
  }
  [[nodiscard]] bool is_nvidia() const { return has("cl_nv_device_attribute_query"); }
  [[nodiscard]] bool is_amd_gpu() const {
    return has("cl_amd_device_attribute_query") &&
           (get<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  }

 private:
  const Symbol<decltype(clGetDeviceInfo)>& query_;
  cl_device_id device_;
  std::string extensions_;
};

void check_fit(const Facts& facts) {
  const auto refuse = [&](const std::string& reason) {
    throw plugin::Error(HOIST_UNSUPPORTED, facts.text(CL_DEVICE_NAME) + ' ' + reason);
  };
  const std::string version = facts.text(CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    refuse("has " + version + ", but 1.2 is needed");
  }
  if (!facts.flag(CL_DEVICE_AVAILABLE)) refuse("is not available");
  if (!facts.flag(CL_DEVICE_ENDIAN_LITTLE)) refuse("is big-endian");
}

std::optional<cl_device_pci_bus_info_khr> pci_address_of(const Facts& facts) {
  using Address = cl_device_pci_bus_info_khr;
  if (facts.has("cl_khr_pci_bus_info")) {
    if (const auto address = facts.find<Address>(CL_DEVICE_PCI_BUS_INFO_KHR)) return address;
  }
  if (facts.is_nvidia()) {
    const auto bus = facts.find<cl_uint>(nvidia_pci_bus);
    const auto slot = facts.find<cl_uint>(nvidia_pci_slot);
    const cl_uint domain = facts.find<cl_uint>(nvidia_pci_domain).value_or(0);
    if (bus && slot) return Address{domain, *bus & 0xff, *slot >> 3, *slot & 7};
  }
  if (facts.is_amd_gpu()) {
    const auto topology = facts.find<cl_device_topology_amd>(CL_DEVICE_TOPOLOGY_AMD);
    if (topology && topology->pcie.type == CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD) {
      // Some headers declare these signed. The query has no domain.
      const auto& pcie = topology->pcie;
      return Address{0, static_cast<cl_uchar>(pcie.bus), static_cast<cl_uchar>(pcie.device),
                     static_cast<cl_uchar>(pcie.function)};
    }
  }
  return std::nullopt;
}

void identify(const Facts& facts, hoist_device_info& info) {
  std::string name = facts.text(CL_DEVICE_NAME);
  if (facts.is_amd_gpu()) {
    // AMD gives the architecture as the name, followed by its features: "gfx90a:xnack-".
    plugin::set_text(info.architecture, name.substr(0, name.find(':')));
    if (std::string board = facts.text(CL_DEVICE_BOARD_NAME_AMD); !board.empty()) name.swap(board);
  } else if (facts.is_nvidia()) {
    const auto major = facts.find<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
    const auto minor = facts.find<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    if (major && minor) {
      plugin::set_text(info.architecture, std::to_string(*major) + '.' + std::to_string(*minor));
    }
  }
  plugin::set_text(info.name, name);
  if (const auto address = pci_address_of(facts)) {
    std::snprintf(info.pci_address, sizeof info.pci_address, "%04x:%02x:%02x.%x",
                  address->pci_domain, address->pci_bus, address->pci_device,
                  address->pci_function);
  }
  if (facts.has("cl_khr_device_uuid")) {
    const auto uuid = facts.find<std::array<cl_uchar, CL_UUID_SIZE_KHR>>(CL_DEVICE_UUID_KHR);
    if (uuid) std::ranges::copy(*uuid, info.uuid);
  }
}

std::uint32_t flags_of(const Facts& facts) {
  // Mesa's rasteriser may pose as a GPU, and Intel's FPGA emulator as an accelerator.
  const std::string name = facts.text(CL_DEVICE_NAME);
  if ((facts.get<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0 ||
      name.find("llvmpipe") != std::string::npos || name.find("Emulation") != std::string::npos) {
    return HOIST_DEVICE_SOFTWARE | HOIST_DEVICE_SHARES_HOST_MEMORY;
  }
  const bool overlaps =
      facts.is_amd_gpu() || (facts.is_nvidia() && facts.flag(CL_DEVICE_GPU_OVERLAP_NV));
  return (facts.flag(CL_DEVICE_HOST_UNIFIED_MEMORY) ? HOIST_DEVICE_SHARES_HOST_MEMORY : 0) |
         (overlaps ? HOIST_DEVICE_OVERLAPS_COPIES : 0);
}

Card describe(const Api& api, cl_platform_id platform, cl_device_id device) {
  const Facts facts(api, device);
  check_fit(facts);
  constexpr cl_device_fp_config exact = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
  const auto floats = facts.get<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  Card card{.platform = platform,
            .handle = device,
            .local_bytes = facts.get<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE),
            .has_compiler = facts.flag(CL_DEVICE_COMPILER_AVAILABLE),
            .has_exact_floats = (floats & exact) == exact,
            .reports_free_memory = facts.is_amd_gpu()};
  hoist_device_info& info = card.info;
  identify(facts, info);
  info.flags = flags_of(facts);
  info.total_bytes = facts.get<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE);
  info.max_allocation_bytes =
      std::min(facts.get<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), info.total_bytes);
  info.max_binding_bytes = info.max_allocation_bytes;
  info.alignment = std::bit_ceil(facts.get<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8);  // in bits
  info.dtypes = 1U << HOIST_DTYPE_F32;
  if (facts.has("cl_khr_fp16")) info.dtypes |= 1U << HOIST_DTYPE_F16;
  if (facts.has("cl_khr_fp64")) info.dtypes |= 1U << HOIST_DTYPE_F64;
  return card;
}

std::uint32_t rank_of(const Card& card) {
  static_assert(HOIST_DEVICE_SOFTWARE > HOIST_DEVICE_SHARES_HOST_MEMORY);
  return card.info.flags & (HOIST_DEVICE_SOFTWARE | HOIST_DEVICE_SHARES_HOST_MEMORY);
}

}  // namespace

std::vector<Card> find_cards(const Api& api, const plugin::Host& host) {
  static std::mutex mutex;  // guards the start of loader and drivers, where several have races
  const std::lock_guard lock(mutex);

  std::string reasons;
  const auto unless_unfit = [&](const std::string& subject, const auto& body) {
    try {
      body();
    } catch (const plugin::Error& failure) {
      const std::string reason = subject + ": " + failure.what();
      host.log(HOIST_LOG_INFO, reason);
      reasons += "; " + reason;
    }
  };

  std::vector<cl_platform_id> platforms;
  unless_unfit(api.library.name(),
               [&] { platforms = list<cl_platform_id>(api.platforms, CL_PLATFORM_NOT_FOUND_KHR); });
  std::vector<Card> cards;
  for (cl_platform_id platform : platforms) {
    const std::string name = api.platform_info.text(platform, CL_PLATFORM_NAME);
    std::vector<cl_device_id> devices;
    unless_unfit(name, [&] {
      devices = list<cl_device_id>(api.devices, CL_DEVICE_NOT_FOUND, platform, CL_DEVICE_TYPE_ALL);
    });
    for (cl_device_id device : devices) {
      unless_unfit(name, [&] {
        const Card card = describe(api, platform, device);
        cards.insert(std::ranges::upper_bound(cards, rank_of(card), {}, rank_of), card);
      });
    }
  }
  if (cards.empty()) {
    const char* lack = platforms.empty() ? "no OpenCL driver is installed" : "no OpenCL device";
    throw plugin::Error(HOIST_UNAVAILABLE, lack + reasons);
  }

  // Each has a context to itself, and neither mappings nor events reach into another.
  for (std::uint32_t index = 0; index < cards.size(); ++index) {
    cards[index].info.pin_domain = cards[index].info.stream_domain = index;
  }
  return cards;
}

}  // namespace hoist::opencl
