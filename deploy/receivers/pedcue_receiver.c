#include "pedcue_receiver.h"

#include <stdlib.h>
#include <string.h>

/* $PCUEF,seq,status,reason,cue,valid_ms,... */
enum { TYPE, SEQ, STATUS, REASON, CUE, VALID_MS };
/* $PCUET,seq,boot,clock_ms */
enum { BOOT = SEQ + 1, CLOCK_MS };
/* $PCUEZ,seq,ahead,close,left,right,behind,... */
enum { FIRST_ZONE = SEQ + 1, FIELDS = FIRST_ZONE + PEDCUE_ZONES };
enum { LONGEST_VALID_MS = 1000 };
/* Our clock may gain one part in this many on pedcue's, as a ceramic resonator does. */
enum { DRIFT_ONE_IN = 200 };

static const char *const NAMES[] = {"unknown", "none", "watch", "caution", "warning"};

const char *pedcue_name(pedcue_level cue) { return NAMES[cue]; }

static pedcue_level level_named(const char *name) {
    for (int cue = PEDCUE_NONE; cue <= PEDCUE_WARNING; cue++)
        if (strcmp(name, NAMES[cue]) == 0) return (pedcue_level)cue;
    return PEDCUE_UNKNOWN;
}

/* Checks the "*XX" at the end of a line, and cuts it off. */
static bool strip_checksum(char *line) {
    static const char HEX[] = "0123456789ABCDEF";
    uint8_t sum = 0;
    char *at = line + 1;
    while (*at && *at != '*') sum ^= (uint8_t)*at++;
    if (strlen(at) != 3 || at[1] != HEX[sum >> 4] || at[2] != HEX[sum & 15]) return false;
    *at = '\0';
    return true;
}

static void read_summary(pedcue_receiver *receiver, char **field, uint32_t now_ms) {
    /* The same number again is a stuck sender, and does not count as a heartbeat. */
    uint16_t seq = (uint16_t)strtoul(field[SEQ], NULL, 10);
    if (receiver->valid_ms && seq == receiver->seq) return;
    unsigned long valid_ms = strtoul(field[VALID_MS], NULL, 10);
    receiver->seq = seq;
    receiver->heard_ms = now_ms;
    receiver->valid_ms = valid_ms < LONGEST_VALID_MS ? (uint32_t)valid_ms : LONGEST_VALID_MS;
    receiver->degraded = strcmp(field[STATUS], "ok") != 0;
    receiver->cue = level_named(field[CUE]);
}

/* Zones count only with the summary of their own frame, and are as old as that. */
static void read_zones(pedcue_receiver *receiver, char **field) {
    if ((uint16_t)strtoul(field[SEQ], NULL, 10) != receiver->seq) return;
    receiver->zones_heard_ms = receiver->heard_ms;
    for (int zone = 0; zone < PEDCUE_ZONES; zone++)
        receiver->zones[zone] = level_named(field[FIRST_ZONE + zone]);
}

/* Works out when the frame was made, on our clock. The quickest so far is taken to have no lag. */
static void read_clock(pedcue_receiver *receiver, char **field, uint32_t now_ms) {
    uint32_t boot = (uint32_t)strtoul(field[BOOT], NULL, 16);
    uint32_t clock_ms = (uint32_t)strtoul(field[CLOCK_MS], NULL, 10);
    uint32_t passed_ms = clock_ms - receiver->clock_ms;
    bool continues = receiver->has_clock && boot == receiver->boot && passed_ms <= INT32_MAX;
    /* No drift is allowed while late, or a steady lag would in time be taken for drift. */
    if (!receiver->late) passed_ms += (receiver->clock_ms % DRIFT_ONE_IN + passed_ms) / DRIFT_ONE_IN;
    uint32_t lag_ms = now_ms - receiver->made_ms - passed_ms;
    if (!continues || lag_ms > INT32_MAX) lag_ms = 0;
    receiver->has_clock = true;
    receiver->boot = boot;
    receiver->clock_ms = clock_ms;
    receiver->made_ms = now_ms - lag_ms;
    receiver->late = lag_ms > receiver->valid_ms;
}

static void read_sentence(pedcue_receiver *receiver, uint32_t now_ms) {
    char *field[FIELDS], *at = receiver->line;
    int count = 0;
    if (!strip_checksum(at)) return;
    while (at && count < FIELDS) {
        field[count++] = at;
        if ((at = strchr(at, ','))) *at++ = '\0';
    }
    if (count > VALID_MS && !strcmp(field[TYPE], "$PCUEF")) read_summary(receiver, field, now_ms);
    if (count > CLOCK_MS && !strcmp(field[TYPE], "$PCUET")) read_clock(receiver, field, now_ms);
    if (count == FIELDS && !strcmp(field[TYPE], "$PCUEZ")) read_zones(receiver, field);
}

void pedcue_feed(pedcue_receiver *receiver, char byte, uint32_t now_ms) {
    if (byte == '$') {
        receiver->line[0] = byte;
        receiver->length = 1;
    } else if (receiver->length == 0) {
        return;
    } else if (byte == '\r' || byte == '\n') {
        receiver->line[receiver->length] = '\0';
        receiver->length = 0;
        read_sentence(receiver, now_ms);
    } else if (receiver->length < sizeof receiver->line - 1) {
        receiver->line[receiver->length++] = byte;
    } else {
        receiver->length = 0;
    }
}

static pedcue_level if_fresh(const pedcue_receiver *receiver, pedcue_level *cue, uint32_t heard_ms,
                             uint32_t now_ms) {
    /* An expired cue is cleared, or it would come back when the clock wraps after 49 days. */
    if ((uint32_t)(now_ms - heard_ms) > receiver->valid_ms) *cue = PEDCUE_UNKNOWN;
    /* A frame's clock comes after its cue, so until then the cue is as old as the frame before. */
    bool lags = receiver->has_clock && (uint32_t)(now_ms - receiver->made_ms) > receiver->valid_ms;
    return lags ? PEDCUE_UNKNOWN : *cue;
}

pedcue_level pedcue_cue(pedcue_receiver *receiver, uint32_t now_ms) {
    return if_fresh(receiver, &receiver->cue, receiver->heard_ms, now_ms);
}

pedcue_level pedcue_zone_cue(pedcue_receiver *receiver, pedcue_zone zone, uint32_t now_ms) {
    return if_fresh(receiver, &receiver->zones[zone], receiver->zones_heard_ms, now_ms);
}
