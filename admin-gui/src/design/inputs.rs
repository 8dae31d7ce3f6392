//! Controls that hold a value.

use egui::{
    Align2, ComboBox, Frame, Key, Response, RichText, Stroke, TextBuffer, TextEdit, TextFormat, Ui,
};
use scheduler_core::model::limits;

use super::{CONTROL_HEIGHT, Icon, RADIUS, Type, glyph, icon_font, palette, scripts::editable};

/// A text box of one line.
pub fn text_box(ui: &mut Ui, value: &mut String, hint: &str, width: f32) -> Response {
    let hint = faint(ui, hint);
    add_edit(ui, value, Type::Body, |edit| edit.hint_text(hint).desired_width(width))
}

/// A box for code, as wide as there is room, with at least `rows` lines.
pub fn code_box(ui: &mut Ui, value: &mut String, hint: &str, rows: usize) -> Response {
    let hint = faint(ui, hint);
    add_edit(ui, value, Type::Code, |edit| {
        edit.hint_text(hint).desired_rows(rows).desired_width(f32::INFINITY)
    })
}

/// It takes the focus on Ctrl+F, and gives it to what lies below on Down.
pub fn search_box(ui: &mut Ui, value: &mut String, label: &str, width: f32) -> Response {
    let mark = glyph(Icon::Search).color(palette(ui).weak);
    let response = add_edit(ui, value, Type::Body, |edit| {
        let edit = edit
            .id(egui::Id::unique(label))
            .char_limit(limits::SEARCH_CHARS)
            .align(Align2::LEFT_CENTER);
        edit.prefix(mark).hint_text(label.to_owned()).desired_width(width)
    });
    let response = response.accessible_name(label);
    if ui.input_mut(|input| input.consume_shortcut(&crate::command::FIND)) {
        response.request_focus();
    } else if response.has_focus()
        && ui.input(|input| input.key_pressed(Key::ArrowDown))
        && !ui.ctx().any_popup_open()
    {
        response.surrender_focus();
    }
    response
}

/// Code has many lines, and other text has one.
fn add_edit(
    ui: &mut Ui,
    value: &mut String,
    kind: Type,
    configure: impl for<'a> FnOnce(TextEdit<'a>) -> TextEdit<'a>,
) -> Response {
    let is_code = matches!(kind, Type::Code);
    let mut layouter = |ui: &Ui, text: &dyn TextBuffer, width: f32| {
        let format = TextFormat::simple(kind.font(), palette(ui).text);
        editable(ui, text.as_str(), format, if is_code { width } else { f32::INFINITY })
    };
    let edit = if is_code { TextEdit::multiline(value) } else { TextEdit::singleline(value) };
    ui.add(configure(edit).font(kind.font()).layouter(&mut layouter))
}

fn faint(ui: &Ui, hint: &str) -> RichText {
    RichText::new(hint).color(palette(ui).weak.gamma_multiply(0.7))
}

/// A drop-down list. Returns whether the choice changed.
pub fn choose<T: PartialEq, S: AsRef<str>>(
    ui: &mut Ui,
    label: &str,
    width: f32,
    value: &mut T,
    choices: impl IntoIterator<Item = (T, S)>,
) -> bool {
    let choices: Vec<_> = choices.into_iter().collect();
    let shown = choices
        .iter()
        .find(|(choice, _)| choice == value)
        .map_or("", |(_, name)| name.as_ref())
        .to_owned();
    let chevron = |ui: &Ui, rect: egui::Rect, _: &_, _| {
        ui.painter().text(
            rect.center(),
            Align2::CENTER_CENTER,
            Icon::ChevronDown.unicode(),
            icon_font(14.0),
            palette(ui).weak,
        );
    };
    let list = ComboBox::from_id_salt(label)
        .width(width)
        .truncate()
        .selected_text(shown)
        .icon(chevron)
        .show_ui(ui, |ui| {
            let mut changed = None;
            for (choice, name) in choices {
                if ui.selectable_label(choice == *value, name.as_ref()).clicked() {
                    changed = Some(choice != *value);
                    *value = choice;
                    ui.close();
                }
            }
            changed
        });
    if list.inner.flatten().is_some() {
        list.response.request_focus();
    }
    list.response.accessible_name(label);
    list.inner.flatten() == Some(true)
}

/// A few choices side by side. Returns whether the choice changed.
pub fn segments<T: PartialEq + Copy>(ui: &mut Ui, value: &mut T, choices: &[(T, &str)]) -> bool {
    let before = *value;
    let frame = Frame::new()
        .fill(palette(ui).sunken)
        .stroke(Stroke::new(1.0, palette(ui).line))
        .corner_radius(RADIUS + 1)
        .inner_margin(1);
    frame.show(ui, |ui| {
        let spacing = ui.spacing_mut();
        (spacing.item_spacing.x, spacing.button_padding.y, spacing.interact_size.y) =
            (1.0, 4.0, CONTROL_HEIGHT - 4.0);
        let mut choices = choices.to_vec();
        if ui.layout().prefer_right_to_left() {
            choices.reverse();
        }
        ui.horizontal(|ui| {
            for (choice, name) in choices {
                ui.selectable_value(value, choice, name);
            }
        });
    });
    *value != before
}

/// A page that scrolls, also to follow the keyboard's focus.
pub fn scrolling_page(ui: &mut Ui, salt: impl egui::AsIdSalt, content: impl FnOnce(&mut Ui)) {
    ui.spacing_mut().scroll.floating_allocated_width = 10.0;
    egui::ScrollArea::vertical().id_salt(salt).auto_shrink(false).show(ui, |ui| {
        content(ui);
        let (memo, focused) =
            (ui.make_persistent_id("focused"), ui.memory(|memory| memory.focused()));
        let is_new = ui
            .data_mut(|data| std::mem::replace(data.get_temp_mut_or_default(memo), focused))
            != focused;
        let control = focused.filter(|_| is_new).and_then(|id| ui.ctx().read_response(id));
        if let Some(control) = control
            .filter(|it| it.layer_id == ui.layer_id() && ui.min_rect().contains_rect(it.rect))
            && !ui.clip_rect().intersects(control.rect.shrink(8.0))
        {
            ui.scroll_to_rect(control.rect, Some(egui::Align::Center));
        }
    });
}
