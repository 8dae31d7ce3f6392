use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::definition::or_empty;
use crate::{
    Invalid,
    input::{from_deserializer, from_fields, keywords, nested},
    time::{Duration, Moment, TimeOfDay, Weekday},
};

/// When a task runs, in its own time zone.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Trigger {
    Cron(CronTrigger),
    Interval(IntervalTrigger),
    Once(OnceTrigger),
}

keywords! {
    TriggerType, "trigger type" {
        Cron = "cron",
        Interval = "interval",
        Once = "once",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CronTrigger {
    /// Such as `30 2 * * mon-fri`.
    pub expression: String,
    #[serde(default, skip_serializing_if = "is_unix")]
    pub dialect: Dialect,
}

keywords! {
    #[derive(Default)]
    Dialect, "cron dialect" {
        /// Five fields, or six with seconds first. Sunday is 0 or 7.
        #[default]
        Unix = "unix",
        /// Six fields, or seven with a year. Sunday is 1.
        Quartz = "quartz",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct IntervalTrigger {
    /// Elapsed time between due times; 100 ms or more.
    pub every: Duration,
    /// The first due time. Without it, the interval counts from when the trigger was added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Moment>,
    /// Only on these days.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub days: Option<Vec<Weekday>>,
    /// Only from the first time to the second, both included, restarting from the first each day.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "window")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<TimeOfDay>>, min_items = 2, max_items = 2))]
    pub between: Option<[TimeOfDay; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OnceTrigger {
    pub at: Moment,
}

// By hand, because serde's tagged enums lose the path of a faulty field.
impl<'de> Deserialize<'de> for Trigger {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::from_object(Map::deserialize(input)?).map_err(nested)
    }
}

impl Trigger {
    fn from_object(mut fields: Map<String, Value>) -> Result<Self, Invalid> {
        let tag = fields.remove("type").ok_or_else(|| {
            Invalid::new("type", "this field is required: `cron`, `interval` or `once`")
        })?;
        Ok(match from_deserializer(tag).map_err(|fault| fault.within("type"))? {
            TriggerType::Cron => Self::Cron(from_fields(&fields)?),
            TriggerType::Interval => Self::Interval(from_fields(&fields)?),
            TriggerType::Once => Self::Once(from_fields(&fields)?),
        })
    }
}

fn is_unix(dialect: &Dialect) -> bool {
    *dialect == Dialect::Unix
}

fn window<'de, D: Deserializer<'de>>(input: D) -> Result<Option<[TimeOfDay; 2]>, D::Error> {
    match or_empty::<D, Vec<TimeOfDay>>(input)?[..] {
        [] => Ok(None),
        [from, to] => Ok(Some([from, to])),
        _ => Err(serde::de::Error::custom(r#"takes two times, such as ["08:00", "20:00"]"#)),
    }
}
