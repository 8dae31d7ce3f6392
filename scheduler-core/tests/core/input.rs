use std::{fmt::Display, str::FromStr};

use scheduler_core::{
    Context, Kinds, Result, Task,
    input::{decode, from_json, line_of},
    model::TaskDefinition,
    time::{Duration, Moment, TimeOfDay, Zone},
};
use serde_json::json;

/// Each text is read as the first of its pair, or refused with a cause that holds the second.
#[track_caller]
fn check<T: FromStr<Err = String> + Display>(cases: &[(&str, std::result::Result<&str, &str>)]) {
    for (text, expected) in cases {
        match (text.parse::<T>(), expected) {
            (Ok(value), Ok(canonical)) => assert_eq!(value.to_string(), *canonical),
            (Err(cause), Err(part)) => assert!(cause.contains(part), "{text}: {cause}"),
            (read, _) => panic!("{text}: {:?}", read.map(|value| value.to_string())),
        }
    }
}

#[test]
fn durations_as_people_write_them() {
    check::<Duration>(&[
        ("500ms", Ok("500ms")),
        ("90s", Ok("1m 30s")),
        ("1h30m", Ok("1h 30m")),
        ("2d", Ok("2d")),
        ("1 week", Ok("7d")),
        ("10 Minutes", Ok("10m")),
        ("PT10M", Ok("10m")),
        ("1.5h", Ok("1h 30m")),
        ("00:10:00", Ok("10m")),
        ("1H", Ok("1h")),
        ("10", Err("a number and a unit")),
        ("1M", Err("minutes or months")),
        ("1 month", Err("vary in length")),
        ("-5s", Err("negative")),
        ("99999d", Err("limit")),
    ]);
}

#[test]
fn times_as_people_write_them() {
    check::<TimeOfDay>(&[
        ("8:00", Ok("08:00")),
        ("8am", Ok("08:00")),
        ("8:30 PM", Ok("20:30")),
        ("12 a.m.", Ok("00:00")),
        ("noon", Ok("12:00")),
        ("08:00:30", Ok("08:00:30")),
        ("24:00", Ok("24:00")),
        ("25:00", Err("not a time")),
        ("8", Err("not a time")),
    ]);
    check::<Moment>(&[
        ("2027-03-01T08:00:00+01:00", Ok("2027-03-01T07:00:00Z")),
        ("2027-03-01 8:00", Ok("2027-03-01T08:00:00")),
        ("2027-03-01", Ok("2027-03-01T00:00:00")),
        ("01/03/2027 08:00", Err("year first")),
        ("2027-03-01T08:00[Asia/Tokyo]", Err("not a date")),
        ("9999-01-01", Err("outside the years")),
    ]);
    check::<Zone>(&[
        ("europe/berlin", Ok("Europe/Berlin")),
        ("America/New York", Ok("America/New_York")),
        ("utc", Ok("UTC")),
        ("Berlin", Err("`Europe/Berlin`")),
        ("Europe/Berln", Err("`Europe/Berlin`")),
        ("Etc/Unknown", Err("unknown")),
    ]);
}

#[test]
fn a_fault_names_its_field_and_cause() {
    for (mut task, field, cause) in [
        (json!({"abort_aftr": "1s"}), "abort_aftr", "did you mean `abort_after`?"),
        (json!({"overlap": "wait"}), "overlap", "use one of `skip`, `queue`, `replace`"),
        (json!({"concurrency": -1}), "concurrency", "whole number"),
        (json!({"concurrency": 0}), "concurrency", "from 1 to 10000"),
        (json!({"abort_after": 60}), "abort_after", "a duration as text"),
        (json!({"tags": ["a", " "]}), "tags[1]", "empty"),
        (json!({"params": {"a": [1.2345678901234569e23]}}), "params.a", "too large"),
        (
            json!({"params": {"a": (0..33).fold(json!(0), |inner, _| json!([inner]))}}),
            "params.a",
            "32 levels",
        ),
        (json!({"triggers": {}}), "triggers", "expected a list"),
        (json!({"triggers": [{}]}), "triggers[0].type", "required"),
        (
            json!({"triggers": [{"type": "intervall"}]}),
            "triggers[0].type",
            "did you mean `interval`?",
        ),
        (json!({"triggers": [{"type": "interval"}]}), "triggers[0].every", "required"),
        (
            json!({"triggers": [{"type": "interval", "evry": "1s"}]}),
            "triggers[0].evry",
            "did you mean `every`?",
        ),
        (
            json!({"triggers": [{"type": "interval", "every": "1h", "between": ["8:00"]}]}),
            "triggers[0].between",
            "two times",
        ),
        (
            json!({"triggers": [{"type": "interval", "every": "1h", "days": ["mon", "x"]}]}),
            "triggers[0].days[1]",
            "unknown day",
        ),
    ] {
        (task["name"], task["kind"]) = (json!("a"), json!("noop"));
        let fault = from_json::<TaskDefinition>(&task.to_string())
            .and_then(|task| task.validate())
            .unwrap_err();
        assert!(fault.field == field && fault.cause.contains(cause), "{task}: {fault}");
    }
    for name in ["", " ", ".", "..", "a\nb", &"x".repeat(201)] {
        assert_eq!(TaskDefinition::new(name, "noop").validate().unwrap_err().field, "name");
    }
}

#[test]
fn a_field_is_found_on_its_line() {
    let text = "{\r\n\"tasks\": [\r\n{},\r\n{\"a\": 1,\r\n\"b\": [\r\n2]}]}";
    let lines = ["tasks[1].b[0]", "tasks[1].b", "tasks[1].absent", "tasks[0]", ""]
        .map(|field| line_of(text, field));
    assert_eq!(lines, [6, 5, 4, 3, 1].map(Some));
}

#[test]
fn text_follows_its_byte_order_mark_and_is_never_guessed() {
    assert_eq!(decode(b"\xef\xbb\xbfok").unwrap(), "ok");
    assert_eq!(decode(b"\xff\xfeo\0k\0").unwrap(), "ok");
    assert!(decode(b"a\ncaf\xe9").unwrap_err().cause.contains("line 2"));
}

/// Says hello.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet {
    /// Who to greet.
    name: String,
}

impl Task for Greet {
    const KIND: &'static str = "greet";

    async fn execute(self, run: &Context) -> Result<()> {
        run.log(self.name);
        Ok(())
    }
}

#[test]
fn a_kind_gets_its_schema_and_its_checks_from_its_type() {
    let kinds = Kinds::default().with::<Greet>();
    let kind = kinds.get("Greet").unwrap();
    assert_eq!(kind.info.description, "Says hello.");
    assert_eq!(
        kind.info.params_schema["properties"]["name"],
        json!({"description": "Who to greet.", "type": "string"})
    );
    let check = |params: serde_json::Value| {
        (kind.validate)(params.as_object().unwrap()).map_err(|fault| fault.to_string())
    };
    assert_eq!(check(json!({"name": "a"})), Ok(()));
    assert_eq!(
        check(json!({"nme": "a"})).unwrap_err(),
        "nme: unknown field `nme`; did you mean `name`?"
    );
    assert_eq!(check(json!({})).unwrap_err(), "name: this field is required");
}

#[test]
#[should_panic(expected = "two kinds are named `greet`")]
fn a_second_kind_of_one_name_does_not_replace_the_first() {
    let _ = Kinds::default().with::<Greet>().with::<Greet>();
}
