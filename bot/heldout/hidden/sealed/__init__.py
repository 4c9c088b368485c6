"""The set as it is stored: key, lock, blob and stores.

The lock, `.heldout/hidden.lock`, is public JSON.

Field, and meaning:
- `set_id`: random, fixed by `hidden init`.
- `blob`, `parent`: SHA-256 of the current blob, and of the one before.
- `replaces`: for a set that was started again, the last blob of the old set.
- `store`: where the blob is.
- `policy`: digest of the policy at the last seal that had a reason.
- `key`: an id of the key, from which no age recipient can be derived.
- `signature`: HMAC-SHA-256 of the other fields.

age does not say who wrote a file, hence the signature. Its key is derived from the age identity with HMAC, separately
for each kind of record. `.heldout/removed.json`, left by `hidden remove`, signs the digest of the removed blob in the
same way, and the `Heldout-Approved` line of a commit from `hidden approve` signs the id of its tree.

Whatever heldout seals is an age file, which `age --decrypt -i KEY_FILE` opens. Inside are one line of JSON (`format`,
`length`, `signatures`), `length` bytes of content, and zeros up to a multiple of a block size.

A set's content is zlib-compressed JSON, padded to a multiple of 16 KiB. A reader of the repository learns that
rounded size and when the set changed.

Field of `set`, and meaning:
- `active`, `reserve`: files by path, in URL-safe base64.
- `since`: when each active file came into use. Editing a file keeps its age.
- `archive`: retired files, with their dates. It only grows.
- `calibrations`: by case id: each side's score, the finding, and the digest of the case that was measured.
- `seed`, `seeded`: the secret seed of oracle inputs, and its date. Each seed is a hash of the one before.
- `history`: for each seal: the parent blob, time, author, key, reason, and digests of the files changed.
- `amendments`: for each: its `revision` in the history, and the files as they were `before` it. Rotation drops those
  that it retires.

heldout writes version 2, and also reads version 1. That lacks `amendments`, so an amendment that was sealed in it
keeps no earlier case in force.

A field that the release does not know is an error, since sealing again would drop it.

`.heldout-private`, in an opened or sealed folder, is JSON: the `set_id`, and the `blobs` of every version up to the
one that the folder last matched. `hidden open --archive` marks the folder of retired files with an empty
`.heldout-private-archive`.
"""
