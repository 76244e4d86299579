"""Seeds for the fuzz target `labels`."""

TABLES = [
    "1 Precentral_L 2001\r\n2 Precentral_R 2002\r\n",
    "# value name r g b a\n0 Unknown 0 0 0 0\n4 Left ventricle 120 18 134 0\n",
    '1 255 0 0 1 1 1 "Label 1"\n',
    'Title\nid;name;r;g;b\n1;"a ""b""";0.5;0;1\n',
    "value\tname\tcolour\n-1\tOutside\t#102030\n",
    "value\tname\tcolour\n1\t'=a,\\u002db\\\\\t\n2\t't Hart\t\n",
]


def write(folder):
    for index, table in enumerate(TABLES):
        (folder / f"table{index}").write_text(table)
