//! Text from Hub, a metric provider or a manifest, made safe to show.

/// One line of at most `limit` bytes, with nothing that a terminal would act on.
pub fn clip(text: &str, limit: usize) -> String {
    const ELLIPSIS: char = '…';
    let text = text.trim();
    let fits = text.len() <= limit;
    let end = if fits { limit } else { limit.saturating_sub(ELLIPSIS.len_utf8()) };
    text[..text.floor_char_boundary(end)]
        .chars()
        .map(|c| if steers_a_terminal(c) { ' ' } else { c })
        .chain((!fits).then_some(ELLIPSIS))
        .collect()
}

pub fn steers_a_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The last part of a resource name.
pub fn last_segment(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// The items, separated by commas.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// "2 (canary)", to follow the word "stage".
pub fn stage_title(number: impl std::fmt::Display, name: Option<&str>) -> String {
    format!("{number}{}", name.map(|name| format!(" ({name})")).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::clip;

    #[test]
    fn control_sequences_become_spaces() {
        assert_eq!(clip("a\x1b[2Jb\nc\u{9b}d\u{202e}e", 80), "a [2Jb c d e");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(clip("ééééé", 8), "éé…");
        assert_eq!(clip("éééé", 8), "éééé");
    }
}
