//! Messages and progress on standard error: a bar on a terminal, plain lines elsewhere.

use super::estimate;
use super::problem::{Problem, Severity, count, printable};
use super::{FileReport, Status};
use indicatif::{DecimalBytes, HumanDuration, ProgressBar, ProgressState, ProgressStyle};
use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const PLAIN_LINE_INTERVAL: Duration = Duration::from_secs(30);
/// Before a summary, no more messages than this are printed in full.
const MOST_MESSAGES: usize = 12;
const MOST_ERRORS_BEFORE_AN_ANSWER: usize = 2;

/// What follows the messages, and so how many of them are needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Nothing,
    /// Counts of the problems.
    Summary,
    /// `scan`'s answer, which tells of all of them.
    Answer,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    /// Errors only.
    Quiet,
    Normal,
    Verbose,
}

pub struct Progress {
    verbosity: Verbosity,
    pub ending: Ending,
    /// It counts bytes of PTX, and is hidden unless standard error is a terminal.
    bar: ProgressBar,
    state: Mutex<State>,
}

struct State {
    last_line: Instant,
    /// How long the measured step should take.
    expected: Option<Duration>,
    /// The messages and names of the problems that were printed in full.
    shown: HashSet<(String, Vec<String>)>,
    has_withheld: bool,
}

impl Progress {
    pub fn new(verbosity: Verbosity) -> Progress {
        let bar = match verbosity {
            Verbosity::Quiet => ProgressBar::hidden(),
            _ => ProgressBar::new_spinner(),
        };
        Progress {
            verbosity,
            ending: Ending::Nothing,
            bar,
            state: Mutex::new(State {
                last_line: Instant::now(),
                expected: None,
                shown: HashSet::new(),
                has_withheld: false,
            }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a step of `total` bytes, which should take about as long as `expected`.
    pub fn begin_measured(&self, activity: &'static str, total: u64, expected: Duration) {
        let left = move |state: &ProgressState, text: &mut dyn std::fmt::Write| {
            let _ = text.write_str(&time_left(
                state.elapsed(),
                state.fraction().into(),
                expected,
            ));
        };
        if let Ok(style) = ProgressStyle::with_template("{msg} [{wide_bar}] {percent}%{left}") {
            self.bar
                .set_style(style.with_key("left", left).progress_chars("=> "));
        }
        self.state().expected = Some(expected);
        self.bar.set_length(total.max(1));
        self.bar.reset();
        self.begin(activity);
    }

    /// Starts a step of unknown length.
    pub fn begin(&self, activity: &'static str) {
        self.bar.set_message(activity);
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(200));
        }
    }

    pub fn advance(&self, amount: u64) {
        self.bar.inc(amount);
        let mut state = self.state();
        if !self.bar.is_hidden() || state.last_line.elapsed() < PLAIN_LINE_INTERVAL {
            return;
        }
        state.last_line = Instant::now();
        let (activity, position) = (self.bar.message(), self.bar.position());
        let done = position as f64 / self.bar.length().unwrap_or(1) as f64;
        match state.expected {
            None => self.line(&format!("{activity}: {} of PTX", DecimalBytes(position))),
            Some(expected) if position > 0 && done < 0.99 => {
                let left = time_left(self.bar.elapsed(), done, expected);
                self.line(&format!("{activity}: {:.0}%{left}", done * 100.0));
            }
            Some(_) => {}
        }
    }

    /// Whether some problem was left to the summary.
    pub fn has_withheld(&self) -> bool {
        self.state().has_withheld
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }

    pub fn line(&self, text: &str) {
        if self.verbosity > Verbosity::Quiet {
            self.print(&printable(text));
        }
    }

    pub fn problem(&self, path: &str, problem: &Problem) {
        let verbose = self.verbosity == Verbosity::Verbose;
        let is_quiet = self.verbosity == Verbosity::Quiet;
        if !verbose && !problem.is_error() && (is_quiet || self.ending == Ending::Answer) {
            return;
        }
        let most = match self.ending {
            _ if verbose || is_quiet => None,
            Ending::Nothing => None,
            Ending::Summary => Some(MOST_MESSAGES),
            Ending::Answer => Some(MOST_ERRORS_BEFORE_AN_ANSWER),
        };
        let mut state = self.state();
        let cause = || (problem.message.clone(), problem.details.names.clone());
        if most.is_none_or(|most| state.shown.len() < most && state.shown.insert(cause())) {
            return self.print(&problem.render(Some(path), verbose));
        }
        state.has_withheld |= problem.severity != Severity::Note;
        // A log names every file that failed.
        if problem.is_error() && self.ending == Ending::Summary {
            self.print(&printable(&format!("error: {path}: {}", problem.message)));
        }
    }

    pub fn problems(&self, report: &FileReport) {
        for problem in &report.findings.problems {
            self.problem(&report.path, problem);
        }
    }

    /// Prints a file's problems, and what was written for it.
    pub fn file_done(&self, report: &FileReport) {
        self.problems(report);
        let (path, findings) = (&report.path, &report.findings);
        if findings.status == Status::Extracted {
            self.line(&format!(
                "extracted {} from {path}",
                count(findings.extracted.len(), "file")
            ));
        } else if findings.status == Status::Restored {
            self.line(&format!("restored {path}"));
        } else if report.output.is_some()
            && matches!(findings.status, Status::Translated | Status::Partial)
            && findings.contents.is_some()
        {
            let (translated, total) = (
                findings.kernels.translated,
                count(findings.kernels.total, "kernel"),
            );
            self.line(&format!(
                "translated {path}: {translated} of {total} for {}",
                findings.gpus.join(", ")
            ));
        }
    }

    fn print(&self, text: &str) {
        // One write, so that other processes' lines do not cut in. A closed pipe is no reason to stop.
        let _ = self
            .bar
            .suspend(|| io::stderr().write_all(format!("{text}\n").as_bytes()));
    }
}

fn time_left(elapsed: Duration, done: f64, expected: Duration) -> String {
    let left = estimate::time_left(elapsed, done, expected);
    left.map_or_else(String::new, |left| {
        format!(", about {} left", HumanDuration(left))
    })
}
