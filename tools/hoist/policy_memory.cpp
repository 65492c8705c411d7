// `hoist policy memory`: what Hoist takes where the config does not say.
#include <memory>

#include "commands.hpp"
#include "flags.hpp"
#include "hoist/runtime.hpp"
#include "policy_answer.hpp"
#include "policy_subject.hpp"

namespace hoist::cli {
namespace {

struct MemoryQuestion {
  SubjectRequest subject;
  MemoryRequest request;
  std::optional<std::uint64_t> ram_bytes;
  std::optional<std::uint64_t> working_memory;
};

std::uint64_t usable_ram() { return Runtime(Config()).host_memory().budget_bytes; }

std::string answer_memory(const MemoryQuestion& asked, const Context& context) {
  Subject subject = asked.subject.resolve(context.config, true);
  if (subject.memory) {  // a profile's figure is within the configured budget
    subject.device.free_bytes = asked.subject.free_bytes.value_or(subject.memory->free_bytes);
  }
  MemoryRequest request = asked.request;
  request.ram_bytes = asked.ram_bytes ? *asked.ram_bytes : usable_ram();
  request.working_memory = asked.working_memory.value_or(0);
  const MemoryChoice choice = subject.policy.memory(subject.device, request);
  const std::optional<std::uint64_t> resident = choice.most_resident_bytes;
  Answer answer;
  answer.word("device", "Device", subject.label)
      .size("budget_bytes", "Budget", choice.budget_bytes);
  if (subject.memory) {
    answer.size("budget_in_force_bytes", "Budget under this config", subject.memory->budget_bytes);
  }
  return answer.size("driver_reserve_bytes", "For the driver", choice.driver_reserve_bytes)
      .size("working_memory_bytes", "For activations", choice.working_memory_bytes)
      .size("pinned_bytes", "Pinned", choice.pinned_bytes)
      .field("most_resident_bytes", resident, "Resident",
             resident ? format_size(*resident) + " of each model" : "all that fits")
      .field("transfer_streams", choice.transfer_streams, "Transfer streams",
             std::to_string(choice.transfer_streams))
      .field("free_figure_seconds", choice.free_figure_lifetime.count())
      .with(choice.reasons, context);
}

}  // namespace

Command policy_memory_command() {
  const auto asked = std::make_shared<MemoryQuestion>();
  const std::vector<Flag> own{
      size_flag("--ram", "The host's RAM (default: this one's)", asked->ram_bytes),
      size_flag("--working-memory", "What activations need", asked->working_memory),
      size_flag("--budget", "An explicit budget", asked->request.budget),
      {.name = "--system",
       .value = "NAME",
       .help = "linux, windows or macos (default: this one)",
       .take = store_name(asked->request.system),
       .choices = {"linux", "windows", "macos"}}};
  return {
      .name = "policy memory",
      .summary = "Say how much memory Hoist takes by default",
      .examples = {{"For an 8 GB card under Windows",
                    "hoist policy memory --backend cuda --free 8GiB --ram 32GiB --system windows"}},
      .flags = own + asked->subject.flags(),
      .run = [asked](const Context& context) { return answer_memory(*asked, context); }};
}

}  // namespace hoist::cli
