//! `status`: the picture, once or as it changes.

mod advice;
mod picture;

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    pin::pin,
    time::Duration,
};

use anyhow::ensure;
use clap::Args;
use futures::StreamExt;
use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::DynamicObject,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde_json::json;

pub use self::picture::{is_mandatory, title};
use super::{
    cluster::{Connection, by_name, explain, no_sequence, object_name},
    output::{self, BAD, DIM, Format, Page, paint},
};
use crate::api::RolloutSequence;

#[derive(Debug, Args)]
pub struct Flags {
    /// The RolloutSequence [default: all in the namespace]
    #[arg(value_parser = object_name)]
    name: Option<String>,

    /// Show every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Follow changes: redraw on a terminal, and else print each new picture
    #[arg(short, long)]
    watch: bool,

    /// Print the objects themselves
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// By namespace and name.
type Objects = BTreeMap<(Option<String>, String), DynamicObject>;

fn keyed(mut object: DynamicObject) -> ((Option<String>, String), DynamicObject) {
    object.metadata.managed_fields = None;
    ((object.namespace(), object.name_any()), object)
}

struct View<'a> {
    flags: &'a Flags,
    connection: &'a Connection,
    /// `None` for all.
    namespace: Option<&'a str>,
}

pub async fn run(flags: Flags, connection: &Connection) -> anyhow::Result<()> {
    let cluster = connection.connect().await?;
    let view = View { flags: &flags, connection, namespace: (!flags.all_namespaces).then_some(&cluster.namespace) };
    let api = cluster.stored::<RolloutSequence>(view.namespace);
    let name = flags.name.as_deref();
    let objects: Objects = api.list(&by_name(name)).await.map_err(explain)?.into_iter().map(keyed).collect();
    ensure!(name.is_none() || !objects.is_empty(), no_sequence(name, view.namespace));
    if flags.watch {
        return view.watch(api, objects).await;
    }
    output::print(&view.frame(&objects, None, Timestamp::now())?)?;
    Ok(())
}

impl View<'_> {
    fn frame(&self, objects: &Objects, trouble: Option<&str>, now: Timestamp) -> anyhow::Result<String> {
        if let Some(format) = self.flags.output {
            let items: Vec<_> = objects.values().collect();
            return match items.as_slice() {
                [object] if self.flags.name.is_some() && self.namespace.is_some() => format.render(object),
                _ => format.render(&json!({"apiVersion": "v1", "kind": "List", "items": items})),
            };
        }
        let mut page = Page::default();
        if let Some(trouble) = trouble {
            page.line(&paint(BAD, trouble));
        }
        if objects.is_empty() {
            page.line(&no_sequence(self.flags.name.as_deref(), self.namespace));
        }
        for ((namespace, name), stored) in objects {
            page.gap();
            let namespace = namespace.as_deref().unwrap_or_default();
            let mut flags = self.connection.flags();
            if self.flags.all_namespaces || self.connection.namespace.is_some() {
                flags.insert(0, format!("-n {namespace}"));
            }
            match stored.clone().try_parse() {
                Ok(object) => picture::draw(&mut page, &object, &flags, now),
                Err(error) => {
                    let error = anyhow::Error::new(error);
                    page.line(&paint(BAD, format!("{namespace}/{name} cannot be read: {}", error.root_cause())));
                }
            }
        }
        Ok(page.text())
    }

    async fn watch(&self, api: Api<DynamicObject>, mut objects: Objects) -> anyhow::Result<()> {
        let field_selector = by_name(self.flags.name.as_deref()).field_selector;
        let config =
            watcher::Config { field_selector, ..watcher::Config::default() }.timeout(crate::kubernetes::WATCH_SECONDS);
        let probe = api.clone();
        let mut events = pin!(watcher(api, config).default_backoff());
        let redraws = self.flags.output.is_none() && io::stdout().is_terminal();
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        seconds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        let (mut relisted, mut trouble) = (Objects::new(), None::<String>);
        let (mut screen, mut shown) = (Screen::default(), None::<(String, Timestamp)>);
        loop {
            let now = Timestamp::now();
            let frame = |at| self.frame(&objects, trouble.as_deref(), at);
            let text = if redraws {
                screen.redraw(&frame(now)?)
            } else if shown.as_ref().map(|(text, then)| frame(*then).map(|same| same == *text)).transpose()?
                == Some(true)
            {
                // Only the clock has moved.
                String::new()
            } else {
                let between = match (&shown, self.flags.output) {
                    (None, _) | (_, Some(Format::Json)) => String::new(),
                    (_, Some(Format::Yaml)) => "---\n".into(),
                    (_, None) => format!("\n--- {now:.0}\n"),
                };
                between + &shown.insert((frame(now)?, now)).0
            };
            if !output::print(&text)? {
                return Ok(());
            }
            let event = tokio::select! {
                Some(event) = events.next() => event,
                _ = seconds.tick(), if redraws || trouble.is_some() => {
                    // A watch that resumes says nothing until something changes.
                    if trouble.is_some() && probe.list(&by_name(self.flags.name.as_deref())).await.is_ok() {
                        trouble = None;
                    }
                    continue;
                }
            };
            match event {
                Ok(Event::Init) => relisted.clear(),
                Ok(Event::InitApply(object)) => relisted.extend([keyed(object)]),
                Ok(Event::InitDone) => objects = std::mem::take(&mut relisted),
                Ok(Event::Apply(object)) => objects.extend([keyed(object)]),
                Ok(Event::Delete(object)) => drop(objects.remove(&keyed(object).0)),
                Err(watcher::Error::WatchStartFailed(kube::Error::Api(status))) if status.code == 403 => {
                    return Err(explain(kube::Error::Api(status)));
                }
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                Err(error) => {
                    let cause = anyhow::Error::new(error).root_cause().to_string();
                    let warning = format!("Lost Kubernetes ({cause}). This may be out of date; trying again.");
                    if trouble.is_none() && self.flags.output.is_some() {
                        output::remark(&warning);
                    }
                    trouble.get_or_insert(warning);
                }
            }
        }
    }
}

/// Draws over the last picture, so that what is above it and the picture itself stay after Ctrl-C.
#[derive(Default)]
struct Screen {
    lines: Vec<String>,
}

impl Screen {
    fn redraw(&mut self, frame: &str) -> String {
        let rows = terminal_size::terminal_size().map_or(usize::MAX, |(_, height)| usize::from(height.0).max(3));
        let mut lines: Vec<_> = frame.lines().map(str::to_owned).collect();
        if lines.len() >= rows {
            let hidden = lines.split_off(rows - 2).len();
            let mut more = Page::default();
            more.line(&paint(DIM, format!("… {hidden} more lines")));
            lines.push(more.text().trim_end().to_owned());
        }
        if lines == self.lines {
            return String::new();
        }
        let up = if self.lines.is_empty() { String::new() } else { format!("\x1b[{}F", self.lines.len()) };
        self.lines = lines;
        // Wrapping is off meanwhile, or a narrow terminal would upset the count of lines.
        format!(
            "{up}\x1b[?7l{}\x1b[?7h\x1b[J",
            self.lines.iter().map(|line| format!("\x1b[2K{line}\n")).collect::<String>()
        )
    }
}
