cases:
  - {name: plain key, call: "cachetools.keys:hashkey", args: [1, a], expect: !tuple [1, a]}
  - {name: empty key, call: "cachetools.keys:hashkey", expect: !tuple []}
  - {name: method key, call: "cachetools.keys:methodkey", args: [self, 2], expect: !tuple [2]}
  - {name: size of anything, call: "cachetools:Cache.getsizeof", args: [abc], expect: 1}
  - {name: any key, call: "cachetools.keys:methodkey", oracle: "reference:methodkey", examples: 20}
