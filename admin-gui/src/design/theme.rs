//! The only place that names a colour, a font or a text size.

use std::sync::Arc;

use egui::{
    Color32, CornerRadius, FontData, FontDefinitions, FontFamily, FontId, FontTweak, Margin,
    Shadow, Stroke, Style, TextStyle, Theme, Ui, epaint::text::VariationCoords, vec2,
};

pub const RADIUS: u8 = 6;
pub const GAP: f32 = 12.0;
pub const CONTROL_HEIGHT: f32 = 28.0;

/// Colours by what they are for.
pub struct Palette {
    pub navigation: Color32,
    pub page: Color32,
    pub card: Color32,
    pub control: Color32,
    pub hover: Color32,
    pub sunken: Color32,
    pub line: Color32,
    pub outline: Color32,
    pub text: Color32,
    pub weak: Color32,
    /// For text and marks; `primary` is for filled buttons.
    pub accent: Color32,
    pub primary: Color32,
    pub destructive: Color32,
    pub on_fill: Color32,
    pub good: Color32,
    pub bad: Color32,
    pub warning: Color32,
    /// A warning colour dark enough for text is too close to `bad` in a chart.
    pub warning_mark: Color32,
    pub active: Color32,
}

const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

const DARK: Palette = Palette {
    navigation: rgb(0x0d0f13),
    page: rgb(0x121419),
    card: rgb(0x191c22),
    control: rgb(0x22262e),
    hover: rgb(0x2b303a),
    sunken: rgb(0x101217),
    line: rgb(0x272b34),
    outline: rgb(0x363c48),
    text: rgb(0xe4e7ec),
    weak: rgb(0x98a1b0),
    accent: rgb(0x8fa5ff),
    primary: rgb(0x4a63e7),
    destructive: rgb(0xc93544),
    on_fill: rgb(0xffffff),
    good: rgb(0x4cc38a),
    bad: rgb(0xf5757f),
    warning: rgb(0xe5b454),
    warning_mark: rgb(0xe5b454),
    active: rgb(0x5ab4f7),
};

const LIGHT: Palette = Palette {
    navigation: rgb(0xeceef3),
    page: rgb(0xf6f7f9),
    card: rgb(0xffffff),
    control: rgb(0xffffff),
    hover: rgb(0xe4e7ed),
    sunken: rgb(0xfbfbfd),
    line: rgb(0xe1e4ea),
    outline: rgb(0xcbd0d9),
    text: rgb(0x1a1e26),
    weak: rgb(0x5b6474),
    accent: rgb(0x3650d4),
    primary: rgb(0x3f59e0),
    destructive: rgb(0xc62f3e),
    on_fill: rgb(0xffffff),
    good: rgb(0x16824f),
    bad: rgb(0xc62f3e),
    warning: rgb(0x976300),
    warning_mark: rgb(0xe3a117),
    active: rgb(0x126bb8),
};

pub fn palette(ui: &Ui) -> &'static Palette {
    if ui.visuals().dark_mode { &DARK } else { &LIGHT }
}

/// What a colour says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Good,
    Bad,
    Warning,
    Active,
    Accent,
    Neutral,
}

impl Tone {
    pub fn colour(self, ui: &Ui) -> Color32 {
        let palette = palette(ui);
        match self {
            Self::Good => palette.good,
            Self::Bad => palette.bad,
            Self::Warning => palette.warning,
            Self::Active => palette.active,
            Self::Accent => palette.accent,
            Self::Neutral => palette.weak,
        }
    }

    /// For bars and dots.
    pub fn mark(self, ui: &Ui) -> Color32 {
        if self == Self::Warning { palette(ui).warning_mark } else { self.colour(ui) }
    }

    /// A background on which text of this tone is readable.
    pub fn wash(self, ui: &Ui) -> Color32 {
        self.colour(ui).gamma_multiply(if ui.visuals().dark_mode { 0.13 } else { 0.09 })
    }
}

/// The type scale.
#[derive(Clone, Copy)]
pub enum Type {
    Figure,
    Title,
    Heading,
    Strong,
    Body,
    Small,
    Code,
}

impl Type {
    pub fn font(self) -> FontId {
        let strong = |size| FontId::new(size, FontFamily::Name("strong".into()));
        match self {
            Self::Figure => strong(26.0),
            Self::Title => strong(20.0),
            Self::Heading => strong(14.5),
            Self::Strong => strong(13.0),
            Self::Body => FontId::proportional(13.0),
            Self::Small => FontId::proportional(11.5),
            Self::Code => FontId::monospace(12.0),
        }
    }
}

pub fn icon_font(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name("icons".into()))
}

pub fn install(context: &egui::Context) {
    let mut fonts = FontDefinitions::default();
    let fallbacks = fonts.families[&FontFamily::Proportional].clone();
    let inter = |weight| {
        let tweak =
            FontTweak { coords: VariationCoords::new([(b"wght", weight)]), ..FontTweak::default() };
        FontData::from_static(damascene_fonts_inter::INTER_VARIABLE).tweak(tweak)
    };
    // Icons are a family of their own, because Inter uses the same private code points.
    for (name, family, data) in [
        ("inter", FontFamily::Proportional, inter(420.0)),
        ("strong", FontFamily::Name("strong".into()), inter(600.0)),
        (
            "icons",
            FontFamily::Name("icons".into()),
            FontData::from_static(lucide_icons::LUCIDE_FONT_BYTES)
                .tweak(FontTweak { y_offset_factor: 0.05, ..FontTweak::default() }),
        ),
    ] {
        fonts.font_data.insert(name.to_owned(), Arc::new(data));
        fonts
            .families
            .insert(family, [name.to_owned()].into_iter().chain(fallbacks.clone()).collect());
    }
    context.set_fonts(fonts);
    context.style_mut_of(Theme::Dark, |style| apply(style, &DARK));
    context.style_mut_of(Theme::Light, |style| apply(style, &LIGHT));
}

fn apply(style: &mut Style, palette: &Palette) {
    style.text_styles = [
        (TextStyle::Heading, Type::Heading),
        (TextStyle::Body, Type::Body),
        (TextStyle::Button, Type::Body),
        (TextStyle::Small, Type::Small),
        (TextStyle::Monospace, Type::Code),
    ]
    .map(|(text_style, kind)| (text_style, kind.font()))
    .into();
    style.interaction.selectable_labels = false;
    let spacing = &mut style.spacing;
    (spacing.item_spacing, spacing.button_padding) = (vec2(8.0, 8.0), vec2(10.0, 6.0));
    (spacing.interact_size, spacing.icon_spacing) = (vec2(CONTROL_HEIGHT, CONTROL_HEIGHT), 6.0);
    (spacing.icon_width, spacing.menu_margin, spacing.combo_height) =
        (16.0, Margin::same(6), 320.0);

    // A bar that shows at rest says that there is more.
    (spacing.scroll.dormant_handle_opacity, spacing.scroll.floating_width) = (0.3, 3.0);

    let visuals = &mut style.visuals;
    (visuals.panel_fill, visuals.window_fill) = (palette.page, palette.card);
    (visuals.extreme_bg_color, visuals.faint_bg_color) = (palette.sunken, palette.control);
    (visuals.error_fg_color, visuals.warn_fg_color) = (palette.bad, palette.warning);
    (visuals.weak_text_color, visuals.hyperlink_color) = (Some(palette.weak), palette.accent);
    visuals.window_stroke = Stroke::new(1.0, palette.outline);
    (visuals.window_corner_radius, visuals.menu_corner_radius) =
        (CornerRadius::same(10), CornerRadius::same(8));
    visuals.popup_shadow =
        Shadow { offset: [0, 6], blur: 18, spread: 0, color: Color32::from_black_alpha(50) };
    visuals.selection.bg_fill = palette.accent.gamma_multiply(0.2);
    visuals.selection.stroke = Stroke::new(1.0, palette.accent);
    visuals.text_cursor.stroke.color = palette.accent;
    // A blinking cursor would keep an idle window drawing.
    visuals.text_cursor.blink = false;
    let widgets = &mut visuals.widgets;
    for (widget, fill, outline) in [
        (&mut widgets.noninteractive, palette.card, palette.line),
        (&mut widgets.inactive, palette.control, palette.outline),
        (&mut widgets.hovered, palette.hover, palette.outline),
        (&mut widgets.open, palette.hover, palette.outline),
        // Also the look of keyboard focus.
        (&mut widgets.active, palette.hover, palette.accent),
    ] {
        (widget.bg_fill, widget.weak_bg_fill, widget.expansion) = (fill, fill, 0.0);
        (widget.bg_stroke, widget.fg_stroke) =
            (Stroke::new(1.0, outline), Stroke::new(1.5, palette.text));
        widget.corner_radius = CornerRadius::same(RADIUS);
    }
}

/// A clock face.
pub fn window_icon() -> egui::IconData {
    const SIZE: u32 = 64;
    let pixel = |index: u32| {
        let at = vec2((index % SIZE) as f32 - 31.5, (index / SIZE) as f32 - 31.5);
        let from_hand =
            |tip: egui::Vec2| (at - tip * (at.dot(tip) / tip.length_sq()).clamp(0.0, 1.0)).length();
        let on_hand =
            (3.5 - from_hand(vec2(0.0, -19.0)).min(from_hand(vec2(13.0, 8.0)))).clamp(0.0, 1.0);
        let [red, green, blue, _] = LIGHT.primary.lerp_to_gamma(LIGHT.on_fill, on_hand).to_array();
        [red, green, blue, ((31.0 - at.length()).clamp(0.0, 1.0) * 255.0) as u8]
    };
    egui::IconData { rgba: (0..SIZE * SIZE).flat_map(pixel).collect(), width: SIZE, height: SIZE }
}
