//! Following a training run: the progress bar, predictions as rows are learned, and signals.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pairnet::text::push_float;
use pairnet::train::{Epoch, Observer, Progress};
use pairnet::{Error, Message, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::show;

const BAR_STEPS: u64 = 1000;

/// From here on, a first SIGINT or SIGTERM sets the flag, and a second ends the process at once.
/// SIGHUP only ever sets the flag, since a closing terminal may send two.
pub fn catch_signals() -> Result<Arc<AtomicBool>> {
    let signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, signalled.clone())
            .and_then(|_| signal_hook::flag::register(signal, signalled.clone()))
            .map_err(Error::io("the signal handler"))?;
    }
    #[cfg(unix)]
    if !is_ignored(libc::SIGHUP) {
        signal_hook::flag::register(libc::SIGHUP, signalled.clone())
            .map_err(Error::io("the signal handler"))?;
    }
    Ok(signalled)
}

/// Whether the process was started to ignore a signal, as by `nohup`.
#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// A file that is created by its first write, so that a run that never starts leaves the old one.
pub struct Deferred(PathBuf, Option<File>);

impl Deferred {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned(), None)
    }
}

impl Write for Deferred {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.1 {
            Some(file) => file.write(bytes),
            none => none.insert(File::create(&self.0)?).write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Watch {
    /// Draws only on a terminal.
    bar: ProgressBar,
    signalled: Arc<AtomicBool>,
    /// Whether the reader of the predictions has gone.
    is_pipe_closed: bool,
    predictions: Option<Box<dyn Write + Send>>,
}

impl Watch {
    pub fn new(predictions: Option<Box<dyn Write + Send>>) -> Result<Self> {
        let bar = ProgressBar::new(BAR_STEPS).with_finish(ProgressFinish::AndClear);
        Ok(Self { bar, signalled: catch_signals()?, is_pipe_closed: false, predictions })
    }

    fn tell(&self, text: &str) {
        self.bar.suspend(|| show::tell(text));
    }
}

impl Observer for Watch {
    fn should_stop(&mut self) -> bool {
        self.signalled.load(Ordering::Relaxed) || self.is_pipe_closed
    }

    fn progress(&mut self, &Progress { epoch, rows, share, log_loss, measure }: &Progress) {
        if self.bar.is_hidden() {
            return;
        }
        let template =
            if share.is_some() { "{bar:30} {percent:>3}%  {msg}" } else { "{spinner} {msg}" };
        self.bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
        let epoch = if epoch > 1 { format!("epoch {epoch}, ") } else { String::new() };
        self.bar.set_message(format!(
            "{epoch}{rows} rows, {} {}",
            measure.name(),
            show::figure(measure.of(log_loss))
        ));
        self.bar.set_position((share.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
    }

    fn predictions(&mut self, probabilities: &mut dyn Iterator<Item = Option<f32>>) -> Result<()> {
        let Some(out) = &mut self.predictions else { return Ok(()) };
        let mut lines = Vec::new();
        for probability in probabilities {
            if let Some(probability) = probability {
                push_float(&mut lines, probability);
            }
            lines.push(b'\n');
        }
        match out.write_all(&lines).and_then(|()| out.flush()) {
            // The reader has had enough, but what was learned must still be saved.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.is_pipe_closed = true;
            }
            written => written.map_err(Error::io("the predictions"))?,
        }
        Ok(())
    }

    fn epoch_ended(&mut self, Epoch { epoch, log_loss, measure, valid }: &Epoch) {
        let mut line =
            format!("epoch {epoch}: {} {}", measure.name(), show::figure(measure.of(*log_loss)));
        if let Some(valid) = valid {
            line += &format!(", validation {}", show::figure(valid.measure.of(valid.log_loss)));
            if !valid.accuracy.is_nan() {
                line += &format!(", accuracy {:.4}", valid.accuracy);
            }
        }
        self.tell(&line);
    }

    fn notice(&mut self, message: Message) {
        self.tell(&format!("note: {message}"));
    }
}
