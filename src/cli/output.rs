//! Everything that the plugin prints goes through here.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
    time::Duration,
};

use anstream::{AutoStream, ColorChoice, adapter::strip_str};
use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
use jiff::Timestamp;
use serde::Serialize;
use textwrap::{Options, WordSplitter, core::display_width};

use crate::{
    api::duration,
    text::{clip, steers_a_terminal},
};

pub const WIDTH: usize = 80;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BUSY: Style = AnsiColor::Cyan.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Text that may come from anywhere, made safe and given a style.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", safe(text))
}

/// Text that may come from anywhere, as one line that a terminal only shows.
pub fn safe(text: impl Display) -> String {
    clip(&text.to_string(), 4000)
}

/// Lines that fit [`WIDTH`]. What is put on it has been through [`paint`] or [`safe`].
#[derive(Clone, Default, PartialEq)]
pub struct Page(String);

impl Page {
    /// Wraps `text` under itself, after `lead`.
    pub fn hang(&mut self, lead: &str, text: &str) {
        let indent = " ".repeat(display_width(lead));
        let options = Options::new(WIDTH)
            .initial_indent(lead)
            .subsequent_indent(&indent)
            .word_splitter(WordSplitter::NoHyphenation);
        self.0 += &textwrap::fill(text, options);
        self.0.push('\n');
    }

    pub fn line(&mut self, text: &str) {
        self.hang("", text);
    }

    /// An empty line between parts, but none at the top.
    pub fn gap(&mut self) {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
    }

    /// A shell command, wrapped only between `words` so that it can still be pasted.
    pub fn command(&mut self, indent: &str, words: &[String]) {
        let mut line = format!("{indent}$");
        for word in words.iter().map(safe) {
            if !line.ends_with('$') && display_width(&line) + display_width(&word) + " \\ ".len() > WIDTH {
                self.0 += &format!("{BOLD}{line} \\{BOLD:#}\n");
                line = format!("{indent}   ");
            }
            line = format!("{line} {word}");
        }
        self.0 += &format!("{BOLD}{line}{BOLD:#}\n");
    }

    /// In colour only if standard output is a terminal that wants it.
    pub fn text(&self) -> String {
        match AutoStream::choice(&io::stdout()) {
            ColorChoice::Never => strip_str(&self.0).to_string(),
            _ => self.0.clone(),
        }
    }

    pub fn print_to_stderr(&self) {
        drop(anstream::stderr().write_all(self.0.as_bytes()));
    }
}

/// Says whether anyone still reads. A closed pipe is no error, and leaves the exit code as it is.
pub fn print(text: &str) -> io::Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true),
    }
}

/// One line on standard error.
pub fn remark(text: impl Display) {
    drop(writeln!(io::stderr(), "{}", safe(text)));
}

pub fn complain(error: &anyhow::Error) {
    // Many errors repeat their source's words in their own.
    let text = error.chain().map(ToString::to_string).fold(String::from("error"), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    });
    text.lines().for_each(remark);
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    /// The value in full, with whatever could steer a terminal escaped.
    pub fn render(self, value: &impl Serialize) -> anyhow::Result<String> {
        let steers = |c: char| c != '\n' && steers_a_terminal(c);
        if self == Self::Yaml {
            let yaml = serde_saphyr::to_string(value)?;
            // Otherwise JSON, which is YAML too, and has every such character inside quotes.
            if !yaml.contains(steers) {
                return Ok(yaml);
            }
        }
        let mut json = String::new();
        for c in serde_json::to_string_pretty(value)?.chars() {
            if steers(c) { json += &format!("\\u{:04x}", u32::from(c)) } else { json.push(c) }
        }
        Ok(json + "\n")
    }
}

/// The time from `from` to `to` in its two largest units, such as `2d3h`. `None` unless it is positive.
pub fn span(from: Timestamp, to: Timestamp) -> Option<String> {
    let seconds = u64::try_from(to.as_second() - from.as_second()).ok().filter(|seconds| *seconds > 0)?;
    let step = match seconds {
        86_400.. => 3600,
        3600.. => 60,
        _ => 1,
    };
    Some(duration::format(Duration::from_secs(seconds - seconds % step)))
}

/// "1 rollout", "2 rollouts".
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}
