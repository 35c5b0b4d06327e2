#include "tests/tools/scenes/logins.hpp"

namespace weir::scenes {
namespace {

/// A connection in which the two ends take turns.
class Dialogue {
public:
    Dialogue(Office& office, double time, Host client, End server)
        : packets_(office.packets), tcp_(office.open(client, server)), time_(time),
          trip_(office.random.uniform(0.005, 0.1)) {
        packets_ += tcp_.up(time_, syn);
        packets_ += tcp_.down(time_ += at_once, syn | ack);
        packets_ += tcp_.up(time_ += trip_, ack);
    }

    void say(int size, const std::string& start = {}) {
        packets_.emplace_back(tcp_.up(time_ += trip_, psh | ack, size)).start = start;
    }
    void answer(int size, const std::string& start = {}, double delay = 0.002) {
        packets_.emplace_back(tcp_.down(time_ += delay, psh | ack, size)).start = start;
    }
    void close() {
        packets_ += tcp_.up(time_ += trip_, fin | ack);
        packets_ += tcp_.down(time_ += at_once, fin | ack);
        packets_ += tcp_.up(time_ + trip_, ack);
    }

private:
    Packets& packets_;
    Connection tcp_;
    double time_, trip_;
};

struct Cipher {
    int agreement, refusal, acceptance; ///< The sizes of the server's three short replies.
};

} // namespace

void ssh_login(Office& office, double time, Host client, End server, const Login& login) {
    // ChaCha20-Poly1305, AES-GCM, and AES-CTR with HMAC-SHA-256 and with HMAC-SHA-512.
    constexpr std::array<Cipher, 4> ciphers{
        {{44, 52, 28}, {52, 52, 36}, {64, 80, 48}, {96, 112, 80}}};
    const Cipher& cipher = ciphers.at(client % ciphers.size());
    Random& random = office.random;
    Dialogue ssh(office, time, client, server);
    ssh.say(random.between(20, 42), "SSH-2.0-");
    ssh.answer(40, "SSH-2.0-");
    ssh.say(random.between(600, 1400));
    ssh.answer(1112);
    if (login.outcome == Outcome::no_common_cipher)
        return ssh.close();
    ssh.say(48);
    ssh.answer(random.between(500, 900));
    ssh.say(16 + cipher.agreement);
    ssh.answer(cipher.agreement);
    for (int number = 0; number < login.wrong_keys + login.wrong_passwords; ++number) {
        const bool is_key = number < login.wrong_keys;
        ssh.say(is_key ? 500 : 148);
        ssh.answer(cipher.refusal, {}, is_key ? 0.005 : random.uniform(1.5, 2.5));
    }
    if (login.outcome == Outcome::accepted) {
        ssh.say(228);
        ssh.answer(cipher.acceptance);
        ssh.say(112);
        ssh.answer(628);
        for (int number = 0; number < login.session_segments; ++number)
            ssh.answer(1400);
    }
    ssh.close();
}

void plain_login(Office& office, double time, Host client, End server, bool is_accepted) {
    const bool is_ftp = server.port == 21;
    Dialogue plain(office, time, client, server);
    plain.answer(40, "220 ");
    plain.say(20, is_ftp ? "USER " : "EHLO ");
    plain.answer(34, is_ftp ? "331 " : "250-");
    plain.say(30, is_ftp ? "PASS " : "AUTH ");
    plain.answer(24, is_accepted ? (is_ftp ? "230 " : "235 ") : (is_ftp ? "530 " : "535 "));
    plain.close();
}

} // namespace weir::scenes
