//! How an option is written on the command line and in repeat lines.

/// The command-line form of one option.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flag {
    /// The flag without its dashes.
    pub(crate) name: &'static str,
    /// What the help calls its value. A switch has none.
    pub(crate) value_name: Option<&'static str>,
    pub(crate) help: &'static str,
    pub(crate) short: Option<char>,
    pub(crate) alias: Option<&'static str>,
    /// The values that it takes, if they are few.
    pub(crate) choices: &'static [&'static str],
    pub(crate) syntax: Syntax,
    pub(crate) commands: Commands,
    /// The method of `Kit` that sets it.
    pub(crate) method: &'static str,
    pub(crate) in_repeat: InRepeat,
}

/// What one use of a flag can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// One value.
    Single,
    /// Values with commas between them.
    List,
    /// Names with commas between them, and perhaps `=REASON` for all of them.
    ListWithReason,
}

/// The commands that have a flag. Each group has the flags of the groups before it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Commands {
    /// Every command that runs a plugin.
    All,
    /// `check`, `test` and `soak`.
    CheckAndSoak,
    /// `check` and `test`.
    Check,
}

/// When a repeat line has an option that is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InRepeat {
    /// Always, since the kit itself narrows the option to find the smallest failure.
    Always,
    /// Unless the line starts from the user's own `Kit`, which has the option already.
    UnlessInKit,
    /// Never, since the option changes no result.
    Never,
}

impl Flag {
    /// A flag with a value. Every command has it, and repeat lines keep it.
    pub(super) fn new(name: &'static str, value_name: &'static str, help: &'static str) -> Self {
        Self { value_name: Some(value_name), ..Self::switch(name, help) }
    }

    /// A flag with no value. Every command has it, and repeat lines keep it.
    pub(super) fn switch(name: &'static str, help: &'static str) -> Self {
        Self {
            name,
            value_name: None,
            help,
            short: None,
            alias: None,
            choices: &[],
            syntax: Syntax::Single,
            commands: Commands::All,
            method: name,
            in_repeat: InRepeat::UnlessInKit,
        }
    }

    pub(super) fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    pub(super) fn alias(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    pub(super) fn choices(self, choices: &'static [&'static str]) -> Self {
        Self { choices, ..self }
    }

    pub(super) fn syntax(self, syntax: Syntax) -> Self {
        Self { syntax, ..self }
    }

    pub(super) fn commands(self, commands: Commands) -> Self {
        Self { commands, ..self }
    }

    pub(super) fn method(self, method: &'static str) -> Self {
        Self { method, ..self }
    }

    pub(super) fn in_repeat(self, in_repeat: InRepeat) -> Self {
        Self { in_repeat, ..self }
    }
}
