//! The schedule maths: from triggers to due times and plain words. Pure, and bounded in time.

mod cron;
mod interval;
mod words;

use jiff::Timestamp;

use self::{cron::Cron, interval::Interval};
use crate::{
    Invalid,
    model::{Trigger, limits},
    time::Zone,
};

/// A task's triggers, checked and ready to compute with.
#[derive(Debug)]
pub struct Schedule(Box<[Timing]>);

impl Schedule {
    pub fn new(triggers: &[Trigger], zone: &Zone) -> Result<Self, Invalid> {
        let too_many = format_args!("more than the limit of {} triggers", limits::TRIGGERS);
        Invalid::unless(triggers.len() <= limits::TRIGGERS, "triggers", too_many)?;
        let timings = triggers.iter().enumerate().map(|(index, trigger)| {
            Timing::new(trigger, zone)
                .map_err(|fault| fault.within(format_args!("triggers[{index}]")))
        });
        timings.collect::<Result<_, _>>().map(Self)
    }

    /// One for each trigger, in their order.
    pub fn timings(&self) -> &[Timing] {
        &self.0
    }

    /// The due times after `after`, as if the triggers were added then. Those that coincide
    /// come once.
    pub fn upcoming(&self, after: Timestamp) -> impl Iterator<Item = Timestamp> {
        merge(self.0.len(), after, move |index, since| self.0[index].next_after(since, after))
    }

    /// In plain words: "Every hour from 08:00 to 20:00, Monday to Friday".
    pub fn describe(&self) -> String {
        let phrases: Vec<String> = self.0.iter().map(Timing::describe).collect();
        let mut text =
            if phrases.is_empty() { "on request".to_owned() } else { phrases.join("; ") };
        text[..1].make_ascii_uppercase();
        text
    }
}

/// The due times of several triggers after `after`, in order, with those that coincide once.
/// `next_after` is asked only of a trigger that was just due.
pub fn merge(
    triggers: usize,
    after: Timestamp,
    next_after: impl Fn(usize, Timestamp) -> Option<Timestamp>,
) -> impl Iterator<Item = Timestamp> {
    let mut heads: Vec<_> = (0..triggers).map(|index| next_after(index, after)).collect();
    std::iter::from_fn(move || {
        let due = heads.iter().copied().flatten().min()?;
        for (index, head) in heads.iter_mut().enumerate().filter(|(_, head)| **head == Some(due)) {
            *head = next_after(index, due);
        }
        Some(due)
    })
}

/// One trigger in its time zone.
///
/// `anchor`, where a method takes it, is when the trigger was added: an interval that has no
/// start of its own counts from there.
#[derive(Debug)]
pub struct Timing {
    rule: Rule,
    zone: Zone,
}

#[derive(Debug)]
enum Rule {
    Cron(Box<Cron>),
    Interval(Interval),
    Once(Timestamp),
}

impl Timing {
    fn new(trigger: &Trigger, zone: &Zone) -> Result<Self, Invalid> {
        let rule = match trigger {
            Trigger::Cron(cron) => Rule::Cron(Box::new(
                Cron::parse(&cron.expression, cron.dialect)
                    .map_err(|cause| Invalid::new("expression", cause))?,
            )),
            Trigger::Interval(interval) => Rule::Interval(Interval::new(interval, zone)?),
            Trigger::Once(once) => Rule::Once(once.at.in_zone(zone)),
        };
        Ok(Self { rule, zone: zone.clone() })
    }

    /// The first due time strictly after `after`.
    pub fn next_after(&self, after: Timestamp, anchor: Timestamp) -> Option<Timestamp> {
        match &self.rule {
            Rule::Cron(cron) => cron.next_after(after, &self.zone),
            Rule::Interval(interval) => interval.next_after(after, anchor, &self.zone),
            Rule::Once(at) => (*at > after).then_some(*at),
        }
    }

    /// How many due times lie after `after` and up to `until`, without visiting each.
    pub fn count(&self, after: Timestamp, until: Timestamp, anchor: Timestamp) -> u64 {
        match &self.rule {
            Rule::Cron(cron) => cron.count(after, until, &self.zone),
            Rule::Interval(interval) => interval.count(after, until, anchor, &self.zone),
            Rule::Once(at) => u64::from(after < *at && *at <= until),
        }
    }

    /// Whether a catch-up may start at `instant`: not outside an interval's days and hours.
    pub fn is_open_at(&self, instant: Timestamp) -> bool {
        match &self.rule {
            Rule::Interval(interval) => interval.is_open_at(instant, &self.zone),
            Rule::Cron(_) | Rule::Once(_) => true,
        }
    }

    /// The due time of a trigger that does not recur.
    pub fn once(&self) -> Option<Timestamp> {
        match self.rule {
            Rule::Once(at) => Some(at),
            Rule::Cron(_) | Rule::Interval(_) => None,
        }
    }

    fn describe(&self) -> String {
        match &self.rule {
            Rule::Cron(cron) => cron.describe(),
            Rule::Interval(interval) => interval.describe(&self.zone),
            Rule::Once(at) => format!("once, on {}", words::instant(*at, &self.zone)),
        }
    }
}
