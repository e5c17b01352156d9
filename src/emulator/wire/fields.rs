//! The standard `fields` parameter: `a,b/c,d(e,f/*/g)`.

use super::shapes::Shape;

const MAX_DEPTH: usize = 16;

#[derive(Debug)]
pub enum Mask {
    Everything,
    Only(Vec<(String, Mask)>),
}

impl Mask {
    pub fn parse(text: &str, shape: Shape) -> Result<Self, String> {
        let mut mask = Self::Only(Vec::new());
        let mut rest = text;
        mask.add_list(&mut rest, shape, 0)?;
        match rest {
            "" => Ok(mask),
            _ => Err(format!("unexpected {rest:?}")),
        }
    }

    /// What is wanted of a field or map entry, if anything is.
    pub fn child(&self, name: &str) -> Option<&Self> {
        let Self::Only(children) = self else {
            return Some(self);
        };
        let find = |wanted: &str| children.iter().find(|(key, _)| key == wanted);
        find(name).or_else(|| find("*")).map(|(_, mask)| mask)
    }

    fn add_list(&mut self, rest: &mut &str, shape: Shape, depth: usize) -> Result<(), String> {
        self.add_path(rest, shape, depth)?;
        while eat(rest, ',') {
            self.add_path(rest, shape, depth)?;
        }
        Ok(())
    }

    fn add_path(&mut self, rest: &mut &str, shape: Shape, depth: usize) -> Result<(), String> {
        let (name, tail) = rest.split_at(rest.find([',', '/', '.', '(', ')']).unwrap_or(rest.len()));
        *rest = tail;
        let (name, shape) = match (name.trim(), shape) {
            _ if depth == MAX_DEPTH => None,
            ("", _) => None,
            ("*", Shape::Message(_)) => Some(("*".to_owned(), Shape::Any)),
            (name, _) => shape.child(name),
        }
        .ok_or_else(|| format!("Cannot find matching fields for path {name:?}."))?;

        // Under a field that is wanted whole, the rest is only checked.
        let mut unused = Self::Everything;
        let child = match self {
            Self::Everything => &mut unused,
            Self::Only(children) => {
                let known = children.iter().position(|(key, _)| *key == name);
                let position = known.unwrap_or_else(|| {
                    children.push((name, Self::Only(Vec::new())));
                    children.len() - 1
                });
                &mut children[position].1
            }
        };
        if eat(rest, '/') || eat(rest, '.') {
            child.add_path(rest, shape, depth + 1)
        } else if eat(rest, '(') {
            child.add_list(rest, shape, depth + 1)?;
            eat(rest, ')').then_some(()).ok_or_else(|| "a ( is not closed".to_owned())
        } else {
            *child = Self::Everything;
            Ok(())
        }
    }
}

fn eat(rest: &mut &str, sign: char) -> bool {
    rest.strip_prefix(sign).map(|tail| *rest = tail).is_some()
}
