//! Questions to the policy.

use crate::handle::{struct_size, Answer};
use crate::text::{self, Strings};
use crate::{ffi, Device, Result, Runtime};

/// A model, as far as the policy cares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PolicyQuestion<'a> {
    /// How many it has.
    pub parameters: u64,
    /// As in the config, such as "text_encoder".
    pub role: Option<&'a str>,
    /// A dtype to keep the weights in, if the policy allows it.
    pub requested: Option<&'a str>,
}

/// What suits a model on a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PolicyAnswer {
    /// To keep the weights in.
    pub weight_dtype: String,
    /// For the host's kernels.
    pub compute_dtype: String,
    /// It is better on the CPU than on this device.
    pub runs_on_host: bool,
    /// Kernels may multiply in fp8.
    pub fp8_compute: bool,
    /// Kernels may multiply f32 as TF32.
    pub tf32: bool,
    /// Why.
    pub reasons: Vec<String>,
}

impl Runtime {
    /// What suits such a model on this device as it is now.
    pub fn ask_policy(
        &self,
        device: &Device,
        question: PolicyQuestion<'_>,
    ) -> Result<PolicyAnswer> {
        let mut strings = Strings::default();
        let question = ffi::hoistrt_policy_question {
            struct_size: struct_size::<ffi::hoistrt_policy_question>(),
            flags: 0,
            role: strings.add_or_null(question.role)?,
            requested: strings.add_or_null(question.requested)?,
            parameters: question.parameters,
        };
        // SAFETY: the handles are live, our strings outlive the call, and Hoist's last for ever.
        unsafe {
            let answer = ffi::hoistrt_policy_answer::ask(|answer, message| {
                ffi::hoistrt_policy_ask(self.raw(), device.raw(), &question, answer, message)
            })?;
            Ok(PolicyAnswer {
                weight_dtype: text::from_c(answer.weight_dtype),
                compute_dtype: text::from_c(answer.compute_dtype),
                runs_on_host: answer.flags & ffi::HOISTRT_POLICY_RUNS_ON_HOST != 0,
                fp8_compute: answer.flags & ffi::HOISTRT_POLICY_FP8_COMPUTE != 0,
                tf32: answer.flags & ffi::HOISTRT_POLICY_TF32 != 0,
                reasons: text::from_message(&answer.reasons).lines().map(Into::into).collect(),
            })
        }
    }
}
