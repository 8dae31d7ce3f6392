use egui::{Button, CentralPanel, Frame, Key, ScrollArea, TextEdit, Ui, vec2};
use scheduler_core::client::parse_url;

use crate::{
    command::BACK,
    design::*,
    net::{
        Background, Failure, Job, Link, Session, server_name,
        sign_in::{SignedIn, Token, forget, sign_in},
    },
};

const WIDTH: f32 = 420.0;
const RETRY_SECONDS: f64 = 2.0;

#[derive(Default)]
pub struct Connect {
    address: String,
    token: String,
    failure: Option<Failure>,
    attempt: Option<Job<Result<SignedIn, Failure>>>,
    /// The first server is tried again and again while it is down, until the user takes over.
    retry: Option<(Token, f64)>,
    wants_focus: bool,
}

pub enum Outcome {
    Connected(Box<SignedIn>),
    Closed,
}

impl Connect {
    pub fn trying(address: String, token: Token, background: &Background) -> Self {
        let mut this = Self {
            address: address.trim_end_matches('/').to_owned(),
            retry: Some((token.clone(), 0.0)),
            ..Self::default()
        };
        this.try_with(token, background);
        this
    }

    /// To choose another server, or to give the present one a new token.
    pub fn beside(session: Option<&Session>) -> Self {
        let refused = session
            .filter(|it| matches!(it.link(), Link::Lost(failure) if failure.status == Some(401)));
        Self {
            address: refused.map(|it| it.url.to_string()).unwrap_or_default(),
            wants_focus: true,
            ..Self::default()
        }
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        servers: &mut Vec<String>,
        may_close: bool,
        background: &Background,
    ) -> Option<Outcome> {
        if let Some(connected) = self.poll(ui, background) {
            return Some(connected);
        }
        let mut close = may_close && ui.input_mut(|input| input.consume_shortcut(&BACK));
        CentralPanel::no_frame().frame(Frame::new().fill(palette(ui).page)).show(ui, |ui| {
            let above =
                ((ui.available_height() - 440.0 - 40.0 * servers.len() as f32) / 2.5).max(20.0);
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                ui.vertical_centered(|ui| {
                    ui.set_max_width(WIDTH);
                    ui.add_space(above);
                    icon(ui, Icon::CalendarClock, 36.0, palette(ui).accent);
                    ui.label(text(Type::Title, "Connect to a scheduler"));
                    ui.add_space(10.0);
                    card(ui, |ui| close |= self.form(ui, may_close, background));
                    if !servers.is_empty() {
                        ui.add_space(4.0);
                        card(ui, |ui| self.remembered(ui, servers, background));
                    }
                    ui.add_space(20.0);
                });
            });
        });
        close.then_some(Outcome::Closed)
    }

    fn poll(&mut self, ui: &Ui, background: &Background) -> Option<Outcome> {
        let now = ui.ctx().time();
        match Job::take(&mut self.attempt) {
            Some(Ok(signed_in)) => return Some(Outcome::Connected(Box::new(signed_in))),
            Some(Err(failure)) => {
                self.wants_focus = failure.field == "token";
                self.retry = self
                    .retry
                    .take()
                    .filter(|_| failure.field.is_empty())
                    .map(|(token, _)| (token, now + RETRY_SECONDS));
                self.failure = Some(failure);
            }
            None => {}
        }
        match self.retry.clone().filter(|_| self.attempt.is_none()) {
            Some((token, at)) if at <= now => self.try_with(token, background),
            Some((_, at)) => ui.ctx().request_repaint_after_secs((at - now) as f32 + 0.05),
            None => {}
        }
        None
    }

    /// Returns whether to close.
    fn form(&mut self, ui: &mut Ui, may_close: bool, background: &Background) -> bool {
        ui.label(text(Type::Strong, "Address"));
        let address = text_box(ui, &mut self.address, "https://jobs.example.com", f32::INFINITY)
            .accessible_name("Address");
        ui.add_space(4.0);
        ui.label(text(Type::Strong, "Token"));
        let token = ui
            .add(TextEdit::singleline(&mut self.token).password(true).desired_width(f32::INFINITY))
            .accessible_name("Token");
        paragraph(
            ui,
            small(
                ui,
                "It is in admin.token, in the server's data folder. It is kept in this system's keyring, and nowhere else.",
            ),
        );
        if std::mem::take(&mut self.wants_focus) {
            (if self.address.is_empty() { &address } else { &token }).request_focus();
        }
        if address.changed() || token.changed() {
            (self.retry, self.attempt, self.failure) = (None, None, None);
        }
        if let Some(failure) = &self.failure {
            banner(ui, Tone::Bad, Icon::CircleAlert, &sentence(&failure.cause), |ui| {
                if self.retry.is_some() {
                    paragraph(
                        ui,
                        text(Type::Body, "Start the server, and this window connects by itself."),
                    );
                }
            });
        }
        ui.add_space(4.0);
        let mut submit = (address.lost_focus() || token.lost_focus())
            && ui.input(|input| input.key_pressed(Key::Enter));
        let (mut close, is_busy) = (false, self.attempt.is_some() && self.failure.is_none());
        bar(
            ui,
            |ui| _ = ui.label(weak(ui, if is_busy { "Connecting…" } else { "" })),
            |ui| {
                close = may_close && ui.button("Back").clicked();
                submit |= filled_button(ui, Icon::Plug, "Connect", Tone::Accent).clicked();
            },
        );
        if submit {
            (self.retry, self.failure) = (None, None);
            self.try_with(
                if self.token.is_empty() { Token::Known } else { Token::Typed(self.token.clone()) },
                background,
            );
        }
        close
    }

    fn remembered(&mut self, ui: &mut Ui, servers: &mut Vec<String>, background: &Background) {
        ui.label(small(ui, "Remembered servers"));
        ui.spacing_mut().item_spacing.y = 2.0;
        servers.retain(|address| {
            let Ok(url) = parse_url(address) else { return false };
            let name = server_name(&url);
            let row = ui.horizontal(|ui| {
                let server = Button::selectable(false, (glyph(Icon::Server), &name))
                    .truncate()
                    .right_text("");
                if ui
                    .add_sized(vec2(ui.available_width() - 36.0, 32.0), server)
                    .accessible_name(format!("Connect to {name}"))
                    .clicked()
                {
                    *self = Self {
                        address: address.trim_end_matches('/').to_owned(),
                        ..Self::default()
                    };
                    self.try_with(Token::Known, background);
                }
                icon_button(ui, Icon::X, &format!("Forget {name}")).clicked()
            });
            if row.inner {
                background.runtime.spawn(forget(url));
            }
            !row.inner
        });
    }

    fn try_with(&mut self, token: Token, background: &Background) {
        let url = parse_url(&self.address)
            .map_err(|cause| Failure::new("address", format!("the address is {cause}")));
        self.attempt = Some(background.start(async move { sign_in(url?, token).await }));
    }
}
