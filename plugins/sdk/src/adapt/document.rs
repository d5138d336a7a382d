//! Writes a value as CBOR in which equal values have equal bytes.
//!
//! `ciborium` writes the leaves and can read it all back. It would keep the order of a hash table.

use std::any::type_name;

use serde::ser::*;

type Error = ciborium::ser::Error<std::io::Error>;
type Done = Result<(), Error>;

const ARRAY: u8 = 0x9F;
/// Turns a number into the head of an array of that length.
const ARRAY_OF_LENGTH: u8 = 0x80;
const MAP: u8 = 0xBF;
const END: u8 = 0xFF;
/// A map of one entry, as a variant is of its name and its data.
const VARIANT: u8 = 0xA1;

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    value.serialize(Writer(&mut bytes)).map(|()| bytes)
}

struct Writer<'a>(&'a mut Vec<u8>);

struct Items<'a> {
    bytes: &'a mut Vec<u8>,
    /// Where each item starts, if their order means nothing.
    starts: Option<Vec<usize>>,
    end: Option<u8>,
}

impl<'a> Writer<'a> {
    fn open(self, kind: u8, is_unordered: bool) -> Result<Items<'a>, Error> {
        self.0.push(kind);
        Ok(Items { bytes: self.0, starts: is_unordered.then(Vec::new), end: Some(END) })
    }

    /// A reader takes no more items than a tuple has, so it would not get to an end mark.
    fn tuple(self, len: usize) -> Result<Items<'a>, Error> {
        let head = self.0.len();
        ciborium::into_writer(&len, &mut *self.0)?;
        self.0[head] |= ARRAY_OF_LENGTH;
        Ok(Items { bytes: self.0, starts: None, end: None })
    }

    fn variant(self, name: &str) -> Result<Self, Error> {
        self.0.push(VARIANT);
        ciborium::into_writer(name, &mut *self.0).map(|()| self)
    }
}

impl Items<'_> {
    fn start(&mut self, item: &(impl Serialize + ?Sized)) -> Done {
        self.starts.iter_mut().for_each(|starts| starts.push(self.bytes.len()));
        self.add(item)
    }

    fn add(&mut self, part: &(impl Serialize + ?Sized)) -> Done {
        part.serialize(Writer(self.bytes))
    }

    fn close(self) -> Done {
        if let Some(mut starts) = self.starts.filter(|it| it.len() > 1) {
            starts.push(self.bytes.len());
            let mut items = Vec::from_iter(starts.windows(2).map(|it| &self.bytes[it[0]..it[1]]));
            items.sort_unstable();
            let sorted = items.concat();
            self.bytes[starts[0]..].copy_from_slice(&sorted);
        }
        self.bytes.extend(self.end);
        Ok(())
    }
}

macro_rules! leaves {
    ($($method:ident: $type:ty),+) => {$(
        fn $method(self, value: $type) -> Done {
            ciborium::into_writer(&value, self.0)
        }
    )+};
}

impl<'a> Serializer for Writer<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'a>;
    type SerializeTuple = Items<'a>;
    type SerializeTupleStruct = Items<'a>;
    type SerializeTupleVariant = Items<'a>;
    type SerializeMap = Items<'a>;
    type SerializeStruct = Items<'a>;
    type SerializeStructVariant = Items<'a>;

    leaves!(serialize_bool: bool, serialize_char: char, serialize_str: &str);
    leaves!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64);
    leaves!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64);
    leaves!(serialize_i128: i128, serialize_u128: u128, serialize_f32: f32, serialize_f64: f64);

    fn serialize_bytes(self, value: &[u8]) -> Done {
        ciborium::into_writer(&ciborium::Value::Bytes(value.to_vec()), self.0)
    }

    fn serialize_unit(self) -> Done {
        ciborium::into_writer(&(), self.0)
    }

    fn serialize_none(self) -> Done {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_unit_struct(self, _: &str) -> Done {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &str) -> Done {
        self.serialize_str(name)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        name: &str,
        value: &T,
    ) -> Done {
        value.serialize(self.variant(name)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Items<'a>, Error> {
        self.open(ARRAY, false)
    }

    fn serialize_tuple(self, len: usize) -> Result<Items<'a>, Error> {
        self.tuple(len)
    }

    fn serialize_tuple_struct(self, _: &str, len: usize) -> Result<Items<'a>, Error> {
        self.tuple(len)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        name: &str,
        len: usize,
    ) -> Result<Items<'a>, Error> {
        self.variant(name)?.tuple(len)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Items<'a>, Error> {
        self.open(MAP, true)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Items<'a>, Error> {
        self.open(MAP, true)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        name: &str,
        _: usize,
    ) -> Result<Items<'a>, Error> {
        self.variant(name)?.open(MAP, true)
    }

    /// Serde has no sets, so only the type's name tells one from a list.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Done {
        let name = type_name::<I>().split('<').next().unwrap_or_default();
        let mut list =
            self.open(ARRAY, name.ends_with("HashSet") || name.ends_with("BinaryHeap"))?;
        items.into_iter().try_for_each(|item| list.start(&item))?;
        list.close()
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($key:ident)?)),+ $(,)?) => {$(
        impl $trait for Items<'_> {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Done {
                $(self.start($key)?;)?
                self.add(value)
            }

            fn end(self) -> Done {
                self.close()
            }
        }
    )+};
}

compounds!(
    SerializeSeq::serialize_element(),
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(key),
    SerializeStructVariant::serialize_field(key),
);

impl SerializeMap for Items<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        self.start(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.add(value)
    }

    fn end(self) -> Done {
        self.close()
    }
}
