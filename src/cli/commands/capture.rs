use clap::Args;
use serde_json::{Value, json};

use crate::cli::output::Output;
use crate::cli::{Context, Ended, Exit};
use crate::error::Result;
use crate::model::spelling::count;
use crate::ops::{store_capture, take_for_store};
use crate::project::{Maps, Opened};
use crate::storage::store::{Details, Saved, check_tag};
use crate::view::{Text, styles};

#[derive(Args)]
pub(in crate::cli) struct Capture {
    /// Say what this Version is
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Name the Version; an existing tag moves
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
    /// Store nothing if the world matches the latest Version
    #[arg(long)]
    if_changed: bool,
    /// Capture only this adapter
    #[arg(long, value_name = "ID")]
    adapter: Vec<String>,
    /// In a running game, take a single server step, so that nothing moves meanwhile
    #[arg(long)]
    atomic: bool,
}

impl Capture {
    pub fn run(&self, context: &Context) -> Ended {
        self.tag.as_deref().map(check_tag).transpose()?;
        let (world, mut store) = (context.world()?, context.store()?);
        let takes_each = matches!(world.map, Some(Maps::List(_)))
            && context.globals.map.is_none()
            && (!world.live || context.globals.offline);
        let maps: Vec<Option<&str>> = if takes_each && !world.maps().is_empty() {
            world.maps().iter().map(|map| Some(map.as_str())).collect()
        } else {
            vec![None]
        };

        // Every map is read before any is stored, so that a failure stores nothing.
        let take = |map| {
            let mut opened = context.open(map)?;
            if let Opened::Live(live) = &mut opened {
                live.atomic = self.atomic;
            }
            let place = opened.place();
            context.with(&mut opened, |world| take_for_store(world, &mut store, &place, &self.adapter))
        };
        let taken = maps.into_iter().map(take).collect::<Result<Vec<_>>>()?;
        let mut results = Vec::new();
        for crate::ops::Taken { snapshot, origin } in &taken {
            let details = Details {
                origin: *origin,
                message: self.message.clone(),
                tag: self.tag.clone(),
                world: None,
                if_changed: self.if_changed,
            };
            let saved = store_capture(&mut store, snapshot, &details)?;
            context.out.text(|text| describe(text, &saved));
            warn(&context.out, &saved);
            if snapshot.header.adapters.is_empty() {
                context.out.warn("this world has no adapter installed, so there is nothing in this Version");
            }
            results.push(result(&saved, snapshot.records.len()));
        }
        context.out.result(&if takes_each { Value::from(results) } else { results.swap_remove(0) }, |_| {});
        Ok(Exit::Done)
    }
}

fn result(saved: &Saved, objects: usize) -> Value {
    let version = &saved.version;
    let [added, changed, removed] = if saved.is_new { version.counts.into() } else { [0; 3] };
    json!({
        "version": saved.is_new.then_some(version.id), "objects": objects, "map": version.place.map, "sliced": version.sliced,
        "added": added, "changed": changed, "removed": removed,
    })
}

fn describe(text: &mut Text, saved: &Saved) {
    let version = &saved.version;
    let [added, changed, removed] = version.counts.into();
    if !saved.is_new {
        text.line(format_args!("{} has not changed since Version {}; nothing was stored.", version.place, version.id));
        return;
    }
    text.plain("Stored ").add(styles::BOLD, format_args!("Version {}", version.id));
    text.line(format_args!(
        " of {}: {} ({added} added, {changed} changed, {removed} removed).",
        version.place,
        count(version.objects, "object")
    ));
}

fn warn(out: &Output, saved: &Saved) {
    for (vanished, earlier) in saved.disappearances.iter().zip(saved.earlier.iter().cycle()) {
        let (adapter, place) = (&vanished.adapter, &saved.version.place);
        out.remark(|text| {
            text.add(
                styles::ERROR,
                format_args!(
                    "WARNING: {} of {} of {adapter} vanished from {place}.",
                    vanished.gone,
                    count(vanished.of, "object")
                ),
            )
            .end();
            text.line(format_args!(
                "If that was not meant, `mapledger restore {earlier} --adapter {adapter}` brings them back."
            ));
        });
    }
}
