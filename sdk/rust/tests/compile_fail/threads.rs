//! What is bound to one thread does not get to Hoist's.

use std::rc::Rc;

use hoist::{LogSink, Result, Stream};

pub fn kernel(stream: &Stream, result: Rc<Result<()>>) -> Result<()> {
    stream.run(move || Result::clone(&result)) // error: E0277
}

pub fn log(prefix: Rc<str>) -> LogSink {
    LogSink::new(move |_, line| eprintln!("{prefix}{line}")) // error: E0277
}
