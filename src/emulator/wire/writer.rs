//! Writes JSON straight to bytes, and spends nothing on what `fields` leaves out.

use jiff::Timestamp;
use serde::Serialize;

use super::fields::Mask;

/// A JSON object that is being written. As in protobuf's JSON, what is empty is left out.
pub struct Object<'a> {
    bytes: &'a mut Vec<u8>,
    mask: &'a Mask,
    /// None in compact output.
    indent: Option<usize>,
    is_empty: bool,
}

pub fn document(mask: &Mask, pretty: bool, fill: impl FnOnce(&mut Object)) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1024);
    enclose(&mut bytes, mask, pretty.then_some(0), *b"{}", fill);
    bytes
}

fn enclose(
    bytes: &mut Vec<u8>,
    mask: &Mask,
    indent: Option<usize>,
    [open, close]: [u8; 2],
    fill: impl FnOnce(&mut Object),
) {
    bytes.push(open);
    let mut inner = Object { bytes, mask, indent: indent.map(|indent| indent + 2), is_empty: true };
    fill(&mut inner);
    if !inner.is_empty {
        new_line(bytes, indent);
    }
    bytes.push(close);
}

fn new_line(bytes: &mut Vec<u8>, indent: Option<usize>) {
    if let Some(indent) = indent {
        bytes.push(b'\n');
        bytes.resize(bytes.len() + indent, b' ');
    }
}

impl<'a> Object<'a> {
    fn next_item(&mut self) {
        if !std::mem::take(&mut self.is_empty) {
            self.bytes.push(b',');
        }
        new_line(self.bytes, self.indent);
    }

    fn json(&mut self, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut *self.bytes, value).expect("plain data serialises to memory");
    }

    /// Writes a key if it is wanted, and returns what is wanted of its value.
    fn key(&mut self, key: &str) -> Option<&'a Mask> {
        let mask = self.mask.child(key)?;
        self.next_item();
        self.json(key);
        self.bytes.push(b':');
        self.bytes.extend(self.indent.map(|_| b' '));
        Some(mask)
    }

    pub fn value(&mut self, key: &str, value: impl Serialize) {
        if self.key(key).is_some() {
            self.json(&value);
        }
    }

    pub fn optional(&mut self, key: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.value(key, value);
        }
    }

    pub fn flag(&mut self, key: &str, value: bool) {
        self.optional(key, value.then_some(true));
    }

    pub fn time(&mut self, key: &str, time: impl Into<Option<Timestamp>>) {
        if let Some(time) = time.into() {
            self.value(key, format_args!("{time:.9}"));
        }
    }

    pub fn object(&mut self, key: &str, fill: impl FnOnce(&mut Object)) {
        if let Some(mask) = self.key(key) {
            enclose(self.bytes, mask, self.indent, *b"{}", fill);
        }
    }

    pub fn map<K: AsRef<str>, T>(
        &mut self,
        key: &str,
        entries: impl IntoIterator<Item = (K, T)>,
        mut write: impl FnMut(&mut Object, &str, T),
    ) {
        let mut entries = entries.into_iter().peekable();
        if entries.peek().is_some() {
            self.object(key, |out| {
                entries.for_each(|(key, value)| write(out, key.as_ref(), value));
            });
        }
    }

    pub fn values(&mut self, key: &str, items: impl IntoIterator<Item = impl Serialize>) {
        self.list(key, items, |list, item| list.json(&item));
    }

    pub fn objects<T>(&mut self, key: &str, items: impl IntoIterator<Item = T>, mut fill: impl FnMut(&mut Object, T)) {
        self.list(key, items, |list, item| {
            enclose(list.bytes, list.mask, list.indent, *b"{}", |out| fill(out, item));
        });
    }

    fn list<T>(&mut self, key: &str, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Object, T)) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some()
            && let Some(mask) = self.key(key)
        {
            enclose(self.bytes, mask, self.indent, *b"[]", |list| {
                for item in items {
                    list.next_item();
                    write(list, item);
                }
            });
        }
    }
}
