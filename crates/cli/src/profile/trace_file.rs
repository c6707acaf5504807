//! Reads a trace as a stream, so that one which a crash has cut short still yields its events.

use anyhow::{Result, bail};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt::{self, Formatter};
use std::io::{BufReader, Read};

pub type Counters = BTreeMap<String, u64>;

/// Hands each event to `on_event`. Returns the counters, which only a trace that has ended has.
pub fn read(file: impl Read, on_event: impl FnMut(&Value)) -> Result<Option<Counters>> {
    let mut trace = Trace { events: Events(on_event), has_events: false, counters: None };
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(file));
    match json.deserialize_map(&mut trace).and_then(|()| json.end()) {
        Err(error) if error.is_io() => Err(error.into()),
        Err(error) if !trace.has_events => bail!("it is not a trace: {error}"),
        Err(error) if !error.is_eof() => bail!("the trace is damaged: {error}"),
        _ if !trace.has_events => bail!("it is not a trace: it has no traceEvents"),
        _ => Ok(trace.counters),
    }
}

struct Trace<F> {
    events: Events<F>,
    has_events: bool,
    counters: Option<Counters>,
}

impl<'de, F: FnMut(&Value)> Visitor<'de> for &mut Trace<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str("an object with traceEvents")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "traceEvents" => {
                    self.has_events = true;
                    map.next_value_seed(&mut self.events)?;
                }
                "otherData" => self.counters = Some(map.next_value()?),
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

struct Events<F>(F);

impl<'de, F: FnMut(&Value)> DeserializeSeed<'de> for &mut Events<F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, F: FnMut(&Value)> Visitor<'de> for &mut Events<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str("an array of events")
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut events: S) -> Result<(), S::Error> {
        while let Some(event) = events.next_element()? {
            self.0(&event);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = r#"{"traceEvents":[{"name":"é\"","dur":-1.5e-3,"x":[true,null]},{"dur":2}],"otherData":{"launches":2}}"#;

    fn events_in(text: &[u8]) -> Result<(usize, Option<Counters>)> {
        let mut count = 0;
        let counters = read(text, |_| count += 1)?;
        Ok((count, counters))
    }

    #[test]
    fn a_trace_cut_at_any_byte_gives_the_events_before_the_cut() {
        let ends = [TRACE.find("]}").unwrap() + 2, TRACE.find("2}").unwrap() + 2];
        for length in r#"{"traceEvents":["#.len()..TRACE.len() - 1 {
            let whole = ends.iter().filter(|&&end| end <= length).count();
            assert_eq!(events_in(&TRACE.as_bytes()[..length]).unwrap(), (whole, None), "{length}");
        }
        let counters = Counters::from([("launches".into(), 2)]);
        assert_eq!(events_in(TRACE.as_bytes()).unwrap(), (2, Some(counters)));
    }

    #[test]
    fn other_text_is_refused_with_the_reason() {
        let refusal = |text: &str| events_in(text.as_bytes()).unwrap_err().to_string();
        for text in ["", "{}", "[1]", r#"{"other":"#] {
            assert!(refusal(text).contains("not a trace"), "{text}");
        }
        assert!(refusal(&TRACE.replace("},{", "}{")).contains("damaged"));
        assert!(refusal(&TRACE.repeat(2)).contains("damaged"));
    }
}
