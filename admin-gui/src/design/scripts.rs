//! Right-to-left scripts, of which egui shapes each word but does not order words.

use std::sync::Arc;

use egui::{
    Galley, TextFormat, Ui,
    epaint::text::{ByteIndex, LayoutJob, LayoutSection},
};
use unicode_bidi::{BidiClass, ParagraphBidiInfo, bidi_class};

pub fn has_right_to_left(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(is_right_to_left)
}

fn is_right_to_left(letter: char) -> bool {
    matches!(bidi_class(letter), BidiClass::R | BidiClass::AL)
}

/// `text` with its words in the order in which they stand on the screen, from the left.
pub fn in_visual_order(text: String) -> String {
    if !has_right_to_left(&text) {
        return text;
    }
    let paragraph = ParagraphBidiInfo::new(&text, None);
    let (levels, runs) = paragraph.visual_runs(0..text.len());
    let in_word =
        |letter: &char| is_right_to_left(*letter) || bidi_class(*letter) == BidiClass::NSM;
    let mirrored =
        |letter: &char| "()[]{}<>".find(*letter).map_or(*letter, |at| b")(][}{><"[at].into());
    let mut visual = String::new();
    for run in runs {
        let letters: Vec<char> = text[run.clone()].chars().collect();
        match levels[run.start].is_rtl() {
            true => visual.extend(
                letters.chunk_by(|a, b| in_word(a) && in_word(b)).rev().flatten().map(mirrored),
            ),
            false => visual.extend(letters),
        }
    }
    visual
}

/// Lays out text that is being edited. egui counts the letters of a right-to-left word twice, which
/// puts the caret past the end of the text; so there each letter stands by itself.
pub fn editable(ui: &Ui, text: &str, format: TextFormat, width: f32) -> Arc<Galley> {
    let mut job = LayoutJob::simple_format(text.to_owned(), format.clone());
    job.wrap.max_width = width;
    if has_right_to_left(text) {
        let alone = |(at, letter): (usize, char)| {
            LayoutSection::new(ByteIndex(at)..ByteIndex(at + letter.len_utf8()), format.clone())
        };
        job.sections = text.char_indices().map(alone).collect();
    }
    ui.painter().layout_job(job)
}

#[cfg(test)]
mod tests {
    use super::in_visual_order;

    #[test]
    fn words_change_places_and_letters_do_not() {
        let visual = in_visual_order("אב גד 12 (הו)".to_owned());
        assert_eq!(visual.split(' ').collect::<Vec<_>>(), ["(הו)", "12", "גד", "אב"]);
        assert_eq!(in_visual_order("日報 (a) b".to_owned()), "日報 (a) b");
    }
}
