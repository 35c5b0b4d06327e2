// Logins, with the sizes of OpenSSH's messages.
#pragma once

#include "tests/tools/scenes/office.hpp"

namespace weir::scenes {

enum class Outcome { no_common_cipher, refused, accepted };

struct Login {
    Outcome outcome = Outcome::refused;
    int wrong_keys = 0, wrong_passwords = 0;
    int session_segments = 0; ///< What the server sends once it has accepted the login.
};

/// Each client has a cipher of its own, which adds its own amount to the messages.
void ssh_login(Office& office, double time, Host client, End server, const Login& login);
/// By FTP on port 21, and else by SMTP.
void plain_login(Office& office, double time, Host client, End server, bool is_accepted);

} // namespace weir::scenes
