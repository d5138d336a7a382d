//! Exports the faulty plugins, and nothing else.

scrutineer_sdk::export!(..defects::all().map(|defect| Box::new(defect.faulty()) as _));
